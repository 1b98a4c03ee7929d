//! Sets `cfg(corpus)`, without which the tests that need the corpus show as ignored.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(corpus)");
    println!("cargo::rerun-if-env-changed=ORCHESTRATE_CORPUS");
    println!("cargo::rerun-if-env-changed=CI");
    // Under CI they run, and so fail, unless it is told that there is none.
    let is_expected =
        std::env::var_os("ORCHESTRATE_CORPUS").map_or(std::env::var_os("CI").is_some(), |it| it != "none");
    if is_expected {
        println!("cargo::rustc-cfg=corpus");
    }
}
