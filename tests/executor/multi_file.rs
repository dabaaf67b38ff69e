//! The language `multi-file`, whose programs bring their own scripts to compile and run them.

use crate::prelude::*;

#[tokio::test]
async fn what_the_compile_script_leaves_is_there_for_the_run() {
    let compile = "set -e; mkdir out empty; /usr/local/gcc-9.2.0/bin/gcc \"$@\" src/a.c -o out/a\n\
                   ln -s out/a link; rm -r src; echo changed >note; echo compiled";
    let files = [
        ("run", "./link; echo \" $1 $(cat - note)\"; ls"),
        ("compile", compile),
        ("note", "original"),
        (
            "src/a.c",
            "#include <stdio.h>\nint main() { printf(\"%d\", N); }",
        ),
    ];
    let request = request(project("multi-file", &files))
        .with_stdin("input ")
        .with_program(|program| {
            program.args = strings(&["é"]);
            program.compile_args = strings(&["-DN=42"]);
        });
    let executor = Executor::start("");
    for request in [request.clone(), request.with_key("other").in_cell()] {
        let run = executor.run(request).await;
        assert_eq!(
            run.ok(),
            "42 é input changed\ncompile\nempty\nlink\nnote\nout\nrun\n"
        );
        assert_eq!(run.compile_output, b"compiled\n");
    }
}

#[tokio::test]
async fn the_compile_script_is_optional_and_can_fail() {
    let executor = Executor::start("");
    let alone = executor.run(snippet("multi-file", "echo ran")).await;
    assert_eq!(alone.ok(), "ran\n");
    let files = [("run.sh", "echo ran"), ("compile.sh", "exit 3\r\n")];
    let failed = executor.run(request(project("multi-file", &files))).await;
    failed.expect(Outcome::CompileFailed, "exited with code 3");
}

#[tokio::test]
async fn the_toolchains_are_at_the_paths_that_scripts_name() {
    let compile = r#"set -e; at=/usr/local; cmake --version; make --version
        echo 'class A { public static void main(String[] a) { System.out.print(1); } }' >A.java
        echo 'class B { static void Main() { System.Console.Write(2); } }' >B.cs
        echo 'package main; import "fmt"; func main() { fmt.Print(3) }' >c.go
        echo 'fn main() { print!("4") }' >d.rs
        echo 'int main() { __builtin_printf("5"); }' >e.cpp
        $at/openjdk13/bin/javac A.java; $at/mono-6.6.0.161/bin/mcs B.cs; $at/go-1.13.5/bin/go build c.go
        $at/rust-1.40.0/bin/rustc d.rs; $at/gcc-9.2.0/bin/g++ e.cpp -o e"#;
    let run = r#"set -e; at=/usr/local
        $at/openjdk13/bin/java A; $at/mono-6.6.0.161/bin/mono B.exe; ./c; ./d; ./e
        $at/python-3.8.1/bin/python3 -c 'print(6)'; $at/node-12.14.0/bin/node -p 7
        $at/ruby-2.7.0/bin/ruby -e 'p 8'; $at/php-7.4.1/bin/php -r 'echo 9;'; $at/lua-5.3.5/lua53 -e 'print(0)'"#;
    let files = [("run", run), ("compile", compile)];
    let run = Executor::start("")
        .run(request(project("multi-file", &files)))
        .await;
    assert_eq!(run.ok(), "123456\n7\n8\n90\n");
}
