//! Each limit, just inside and just outside. `describe` has no input, so it gets the base figures.

use crate::support::{Tiny, inspect};

const PAGES_IN_A_MIB: u32 = 16;

#[track_caller]
fn boundary(plugin: impl Fn(u32) -> Vec<u8>, inside: u32, outside: u32, error: &str) {
    inspect(&plugin(inside)).succeeds();
    inspect(&plugin(outside)).exits(2).says("plugin tiny.wasm").says(error);
}

fn describing(describe: &str) -> Vec<u8> {
    Tiny { describe, ..Tiny::default() }.component()
}

/// Five instructions a turn, besides those of `body`.
fn repeat(times: u32, body: &str) -> String {
    format!(
        "(local.set $n (i32.const {times}))
         (loop $again {body} (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))"
    )
}

#[test]
fn fuel() {
    let error = "failed in describe: it used up its fuel of 1000 million instructions";
    boundary(|turns| describing(&repeat(turns, "")), 199_999_000, 200_000_001, error);
}

#[test]
fn an_endless_loop_ends_in_describe_and_at_start() {
    inspect(&describing("(loop $again (br $again))")).exits(2).says("plugin tiny.wasm failed in describe: it used up");
    let at_start = Tiny { items: "(func $spin (loop $again (br $again))) (start $spin)", ..Tiny::default() };
    inspect(&at_start.component()).exits(2).says("plugin tiny.wasm failed at start: it used up its fuel");
}

#[test]
fn an_endless_loop_of_calls_into_the_runtime_ends_too() {
    for body in ["(drop (memory.grow (local.get $n)))", "(memory.fill (i32.const 999) (i32.const 0) (i32.const 60000))"]
    {
        inspect(&describing(&format!("(loop $again {body} (br $again))"))).exits(2).says("used up its fuel");
    }
}

#[test]
fn memory_is_summed_over_all_memories() {
    let half = 128 * PAGES_IN_A_MIB;
    let items = &format!("(memory $other {half})");
    let grow = |pages| {
        Tiny { items, describe: &format!("(drop (memory.grow (i32.const {pages})))"), ..Tiny::default() }.component()
    };
    boundary(grow, half - 1, half, "it wanted more memory than the limit of 256 MiB");
}

#[test]
fn memory_is_limited_at_start() {
    let declare = |pages| Tiny { items: &format!("(memory {pages})"), ..Tiny::default() }.component();
    boundary(declare, 256 * PAGES_IN_A_MIB - 1, 256 * PAGES_IN_A_MIB, "failed at start: it wanted more memory");
}

#[test]
fn the_number_of_memories() {
    let declare = |count| Tiny { items: &"(memory 0)".repeat(count as usize - 1), ..Tiny::default() }.component();
    boundary(declare, 16, 17, "memory count");
}

#[test]
fn table_elements_are_summed_over_all_tables() {
    let grow = |elements| {
        let describe = &format!("(drop (table.grow $growing (ref.null func) (i32.const {elements})))");
        Tiny { items: "(table 500000 funcref) (table $growing 0 funcref)", describe, ..Tiny::default() }.component()
    };
    // The component's own glue has a table with an element for the log.
    boundary(grow, 499_999, 500_000, "it wanted more table elements than the limit of 1000000");
}

#[test]
fn recursion() {
    let items = "(func $down (param $depth i32)
        (if (local.get $depth) (then (call $down (i32.sub (local.get $depth) (i32.const 1))))))";
    let descend =
        |depth| Tiny { items, describe: &format!("(call $down (i32.const {depth}))"), ..Tiny::default() }.component();
    // The compiler decides a frame's size, which is 16 bytes at the least and here 64 at the most.
    boundary(descend, 8_000, 33_000, "it overflowed its stack of 512 KiB");
}

#[test]
fn the_size_of_an_answer() {
    let summary = |bytes| {
        describing(&format!(
            "(drop (memory.grow (i32.const 1025)))
             (i32.store (i32.const 16) (i32.const 1024)) (i32.store (i32.const 20) (i32.const {bytes}))"
        ))
    };
    // The name takes four bytes.
    boundary(summary, (64 << 20) - 4, (64 << 20) - 3, "its answer is larger than the limit of 64 MiB");
}

#[test]
fn logs_are_limited_whether_long_or_empty() {
    // Each message counts for 64 bytes more than its text.
    for (bytes, most) in [(960, 1024), (0, 16_384)] {
        let write = format!("(call $log (i32.const 1) (i32.const 1024) (i32.const {bytes}))");
        boundary(|times| describing(&repeat(times, &write)), most, most + 1, "it logged more than the limit of 1 MiB");
    }
}

#[test]
fn the_size_of_a_file() {
    let padded = |size: u32| {
        let mut bytes = Tiny::default().component();
        // A custom section with an empty name, whose length takes four bytes.
        let length = size - bytes.len() as u32 - 5;
        bytes.extend([
            0,
            length as u8 | 0x80,
            (length >> 7) as u8 | 0x80,
            (length >> 14) as u8 | 0x80,
            (length >> 21) as u8,
        ]);
        bytes.resize(size as usize, 0);
        bytes
    };
    boundary(padded, 64 << 20, (64 << 20) + 1, "is larger than the limit of 64 MiB");
}

#[test]
fn the_number_of_declarations() {
    // Each kind pattern takes 32 bytes: `tiny` as its provider and as its kind, and the rest empty.
    let pattern = r"\80\00\00\00\04\00\00\00\00\00\00\00\00\00\00\00";
    let declare = |count: u32| {
        let items = &format!(r#"(data (i32.const 1024) "{}")"#, pattern.repeat(2 * count as usize));
        let describe =
            &format!("(i32.store (i32.const 32) (i32.const 1024)) (i32.store (i32.const 36) (i32.const {count}))");
        Tiny { items, describe, ..Tiny::default() }.component()
    };
    boundary(declare, 2000, 2001, "more than 2000 kinds, rules and settings");
}

#[test]
fn components_that_double_at_each_level() {
    let nested = |levels| {
        let double = |inner, _| format!("(component {inner} (instance (instantiate 0)) (instance (instantiate 0)))");
        wat::parse_str((0..levels).fold("(component)".to_owned(), double)).unwrap()
    };
    inspect(&nested(16)).exits(2).says("plugin tiny.wasm does not export orchestrate:rules/describe");
    inspect(&nested(17)).exits(2).says("plugin tiny.wasm nests components that could make more than 65536 instances");
}

#[test]
fn the_time_to_compile() {
    let project = crate::support::with_fixture();
    let cache = project.folder().join("cache");
    let project = project.env("XDG_CACHE_HOME", cache);
    let outcome = project.run(&["plugin", "inspect", "fixture.wasm", "--compile-timeout", "1ms"]);
    outcome.exits(2).says("plugin fixture.wasm did not compile within the limit of 1ms");
}

#[test]
#[cfg(target_os = "linux")]
fn plugins_run_where_address_space_is_limited() {
    let project = crate::support::told("policy", "deny");
    let binary = project.command(&[]).get_program().to_owned();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -v 4000000 && exec "$0" --no-bundled-plugins check input.yaml"#]).arg(binary);
    let output = shell
        .env_clear()
        .env("HOME", project.folder())
        .env("MALLOC_ARENA_MAX", "2")
        .current_dir(project.folder())
        .output();
    orchestrate_harness::Outcome::from(output.unwrap()).exits(2).says("fixture/all");
}
