//! `include_dir!` notices changed files, but not new ones.

fn main() {
    for folder in ["templates", "../../wit", "../../plugins/sdk", "../../plugins/sdk-js", "../../plugins/sdk-python"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
