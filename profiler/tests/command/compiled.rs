//! Reports on C programs that use the C library lead back to the user's own lines.

use std::process::Command;

use crate::support::{Guest, Outcome, assert_says};

fn compile_and_run(options: &str, source: &str) -> Outcome {
    let folder = Guest::new("");
    std::fs::write(folder.path("own.c"), source).unwrap();
    let mut compiler = Command::new("powerpc-linux-gnu-gcc");
    compiler.current_dir(folder.path("")).args(["-O1", "-g", "-static", "own.c"]);
    assert!(compiler.status().unwrap().success());
    folder.porbeagle(&format!("run {options} a.out"))
}

#[test]
#[ignore = "needs powerpc-linux-gnu-gcc"]
fn a_fault_in_the_library_names_its_caller() {
    let outcome = compile_and_run(
        "",
        "#include <string.h>
        static inline int measure(char *text) { return strlen(text); }
        int main(int count, char **words) { return measure(words[count]) > 1; }",
    );
    assert_eq!(outcome.status, 128 + 11);
    for part in ["strlen", "main own.c:2", "inlined at own.c:3"] {
        assert_says(&outcome.stderr, part);
    }
}

#[test]
#[ignore = "needs powerpc-linux-gnu-gcc"]
fn advice_on_inlined_code_says_where_it_was_inlined() {
    let outcome = compile_and_run(
        "",
        "volatile int table[1 << 18];
        static inline int get(int i) { return table[i]; }
        int main() { int sum = 0;
            for (int i = 0; i < 1 << 18; i += 64) sum += get(i);
            return sum; }",
    );
    assert_says(&outcome.stderr, "main (own.c:2) inlined at own.c:4");
}

#[test]
#[ignore = "needs powerpc-linux-gnu-gcc"]
fn an_unsupported_instruction_without_lines_names_its_caller() {
    let outcome = compile_and_run(
        "--supervisor",
        r#"__asm__(".pushsection .text.raw,\"ax\"; .type raw,@function; raw: rfi; .size raw,4; .popsection");
        int raw(void);
        int main() { return raw() + 1; }"#,
    );
    assert_eq!(outcome.status, 125);
    assert_says(&outcome.stderr, "called from main (own.c:3)");
}
