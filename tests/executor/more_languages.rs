//! The languages that judges offer beside the most common ones, within a judge's usual limits.

use super::prelude::*;

/// What a program of one language is tried with.
struct Samples<'a> {
    language: &'a str,
    /// The entry point, which prints its argument, twice the number that it reads, and a line break.
    main: &'a str,
    /// The other files, which `main` needs.
    others: &'a [(&'a str, &'a str)],
    /// Prints `up`, and then waits.
    waits: &'a str,
    /// Ends with an error that has the word `broken`.
    fails: &'a str,
}

/// The entry point's name has no extension of the language, as with a nameless file of Piston's.
async fn check(samples: Samples<'_>) -> Executor {
    let executor = Executor::start("");
    let files = [&[("file0.code", samples.main)], samples.others].concat();
    let ordinary = request(project(samples.language, &files))
        .with_stdin("21\n")
        .with_program(|program| program.args = strings(&["é"]))
        .with_limits(|limits| {
            limits.memory_bytes = Some(128_000 * KIB);
            limits.processes = Some(60);
        });
    assert_eq!(executor.run(ordinary).await.ok(), "é → 42\n");

    let waiting = snippet(samples.language, samples.waits);
    let events = executor.stub().await.execute(waiting).await;
    let mut events = events.unwrap().into_inner();
    Run::default().read_until(&mut events, "up\n").await;
    drop(events);

    let failed = executor.run(snippet(samples.language, samples.fails)).await;
    assert!(
        failed.result.exit_code.is_some_and(|code| code != 0) && failed.err().contains("broken"),
        "{failed:?}"
    );
    executor
}

#[tokio::test]
async fn csharp() {
    check(Samples {
        language: "csharp",
        main: r#"using System; using System.Data; using System.Linq; using System.Numerics;
            class Solver { static void Main(string[] args) {
                Console.WriteLine($"{args.First()} → {Maths.Twice(BigInteger.Parse(Console.ReadLine()))}"); } }"#,
        others: &[(
            "lib/Maths.cs",
            "using System.Numerics; static class Maths { public static BigInteger Twice(BigInteger n) => 2 * n; }",
        )],
        waits: r#"class A { static void Main() { System.Console.WriteLine("up"); System.Threading.Thread.Sleep(-1); } }"#,
        fails: r#"class A { static void Main() { throw new System.Exception("broken"); } }"#,
    })
    .await;
}

#[tokio::test]
async fn dotnet() {
    let executor = check(Samples {
        language: "dotnet",
        main: r#"Console.OutputEncoding = System.Text.Encoding.UTF8;
            int Read() => int.Parse(Console.ReadLine());
            List<int> all = [Read()];
            Console.WriteLine($"{args.First()} → {new Maths(all[0]).Twice}");"#,
        others: &[(
            "lib/Maths.cs",
            "record Maths(int N) { public int Twice => 2 * N; }",
        )],
        waits: r#"Console.WriteLine("up"); await Task.Delay(-1);"#,
        fails: r#"Console.Error.WriteLine("broken"); return 3;"#,
    })
    .await;
    let asserts = || snippet("dotnet", "System.Diagnostics.Debug.Assert(1 == 2);");
    executor.run(asserts()).await.ok();
    let debug = asserts().with_program(|it| it.compile_args = strings(&["-define:DEBUG"]));
    let failed = executor.run(debug).await;
    assert!(
        failed.result.signal == Some(6) && failed.err().contains("Assertion failed"),
        "{failed:?}"
    );
    let hoards = "List<int[]> all = []; while (true) all.Add(new int[1 << 20]);";
    let run = executor.run(snippet("dotnet", hoards)).await;
    run.expect(Outcome::MemoryLimit, "memory limit");
}

#[tokio::test]
async fn kotlin() {
    check(Samples {
        language: "kotlin",
        main: "package org.example\n\
               fun main(args: Array<String>) = println(\"${args[0]} → ${lib.twice(readln().toInt())}\")",
        others: &[(
            "lib/Maths.kt",
            "package lib\nfun twice(n: Int) = 2 * n\nfun main() = println(\"not the entry\")",
        )],
        waits: "fun main() { println(\"up\"); Thread.sleep(Long.MAX_VALUE) }",
        fails: "object A { @JvmStatic fun main(args: Array<String>) { error(\"broken\") } }",
    })
    .await;
}

#[tokio::test]
async fn r() {
    check(Samples {
        language: "r",
        main: "source('lib/maths.R')\n\
               writeLines(paste(commandArgs(TRUE), '→', twice(scan('stdin', quiet = TRUE))))",
        others: &[("lib/maths.R", "twice <- function(n) 2 * median(n)")],
        waits: "cat('up\\n'); Sys.sleep(600)",
        fails: "stop('broken')",
    })
    .await;
}

#[tokio::test]
async fn lua() {
    check(Samples {
        language: "lua",
        main: "require 'luaunit'; print(arg[1] .. ' → ' .. require('lib.maths').twice(io.read('n')))",
        others: &[(
            "lib/maths.lua",
            "return { twice = function(n) return 2 * n end }",
        )],
        waits: "io.write('up\\n'); while true do end",
        fails: "error('broken')",
    })
    .await;
}

#[tokio::test]
async fn perl() {
    check(Samples {
        language: "perl",
        main: r#"use strict; use bigint; use Lib::Maths; print "$ARGV[0] → ", Lib::Maths::twice(<STDIN> + 0), "\n";"#,
        others: &[(
            "Lib/Maths.pm",
            "package Lib::Maths; sub twice { 2 * shift } 1;",
        )],
        waits: r#"print "up\n"; sleep;"#,
        fails: "die 'broken';",
    })
    .await;
}

#[tokio::test]
async fn sqlite() {
    let executor = check(Samples {
        language: "sqlite",
        main: ".read lib/schema.sql\n.import /dev/stdin numbers\nSELECT ?1 || ' → ' || (2 * n) FROM numbers;",
        others: &[("lib/schema.sql", "CREATE TABLE numbers (n INTEGER);")],
        waits: "SELECT 'up';\nWITH RECURSIVE a(n) AS (SELECT 1 UNION ALL SELECT 1 FROM a) SELECT count(*) FROM a;",
        fails: "SELECT * FROM broken;\nSELECT 1;",
    })
    .await;
    let create = snippet("sql", "CREATE TABLE t AS SELECT 'kept' AS a;")
        .with(|request| request.collect = strings(&["db.sqlite"]));
    let database = file("db.sqlite", &executor.run(create).await.files["db.sqlite"]);
    let query = snippet("sql", "SELECT a, ?1 FROM t").with_program(|program| {
        program.files = vec![database];
        program.args = strings(&["it's"]);
    });
    assert_eq!(executor.run(query).await.ok(), "kept|it's\n");
}

#[tokio::test]
async fn pypy() {
    check(Samples {
        language: "pypy",
        main: "import sys, __pypy__\nfrom lib.maths import twice\n\
               for _ in range(500): garbage = list(range(100_000)) + [None]\n\
               print(sys.argv[1], '→', twice(int(input())))",
        others: &[("lib/maths.py", "def twice(n): return 2 * n")],
        waits: "import time\nprint('up')\ntime.sleep(600)",
        fails: "raise ValueError('broken')",
    })
    .await;
}

#[tokio::test]
async fn haskell() {
    check(Samples {
        language: "haskell",
        main: "import Control.Monad.State\nimport Data.Array ()\nimport Data.ByteString.Char8 ()\n\
               import Data.Map ()\nimport Data.Text ()\nimport Lib.Maths\nimport System.Environment\n\
               main = do { [a] <- getArgs; n <- readLn; putStrLn (a ++ \" → \" ++ show (execState (modify twice) n)) }",
        others: &[(
            "Lib/Maths.hs",
            "module Lib.Maths where\ntwice :: Int -> Int\ntwice = (2 *)",
        )],
        waits: "import Control.Concurrent\nmain = putStrLn \"up\" >> threadDelay 600000000",
        fails: "main = error \"broken\"",
    })
    .await;
}

#[tokio::test]
async fn pascal() {
    check(Samples {
        language: "pascal",
        main: "uses cthreads, SysUtils, StrUtils, Math, Maths; var n: integer;\n\
               begin ReadLn(n); WriteLn(ParamStr(1), ' → ', IntToStr(Twice(n))) end.",
        others: &[(
            "maths.pas",
            "unit Maths; interface function Twice(n: integer): integer;\n\
             implementation function Twice(n: integer): integer; begin Twice := 2 * n end; end.",
        )],
        waits: "uses SysUtils; begin WriteLn('up'); Sleep(600000) end.",
        fails: "{$mode objfpc} uses SysUtils; begin raise Exception.Create('broken') end.",
    })
    .await;
}

#[tokio::test]
async fn python_full_has_its_libraries_and_prints_long_numbers() {
    let executor = Executor::start("");
    let small = "import numpy, scipy.linalg, sortedcontainers, imp, cgi, asyncore, distutils.util\n\
                 print(len(str(10 ** 5000)), scipy.linalg.det(numpy.eye(2)))";
    let small = snippet("python-full", small).with_limits(|limits| {
        limits.memory_bytes = Some(128_000 * KIB);
        limits.processes = Some(60);
    });
    assert_eq!(executor.run(small).await.ok(), "5001 1.0\n");
    let large = "import IPython.core.interactiveshell, PIL.Image, matplotlib_inline, networkx\n\
                 import requests, sklearn, sympy, yaml\nprint(sympy.sqrt(8))";
    let run = executor.run(snippet("python-full", large)).await;
    assert_eq!(run.ok(), "2*sqrt(2)\n");
}
