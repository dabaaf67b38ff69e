//! What works on a developer's Debian works in a sandbox, in every language.

use super::prelude::*;

/// Each of `programs` is a language and its code, which must print `expected`.
async fn all_print(expected: &str, programs: &[(&str, &str)]) {
    let executor = Executor::start("");
    for (language, code) in programs {
        let run = executor.run(snippet(language, code)).await;
        assert_eq!(run.ok().trim_end(), expected, "{language}");
    }
}

fn java(statements: &str) -> String {
    format!(
        "class Main {{ public static void main(String[] a) throws Exception {{ {statements} }} }}"
    )
}

#[tokio::test]
async fn the_older_names_of_time_zones_are_known() {
    all_print("19", &[
        ("bash", "TZ=US/Eastern date -d @0 +%H"),
        ("python", "import datetime, zoneinfo\nprint(datetime.datetime.fromtimestamp(0, zoneinfo.ZoneInfo('US/Eastern')).hour)"),
        ("ruby", "ENV['TZ'] = 'US/Eastern'; puts Time.at(0).hour"),
        ("php", "<?php echo (new DateTime('@0'))->setTimezone(new DateTimeZone('US/Eastern'))->format('H');"),
        ("go", "package main\nimport \"time\"\nimport \"fmt\"\nfunc main() { z, _ := time.LoadLocation(\"US/Eastern\"); fmt.Println(time.Unix(0, 0).In(z).Hour()) }"),
    ])
    .await;
}

#[tokio::test]
async fn locales_are_there() {
    all_print("1,234,567 1.234.567", &[
        ("bash", "echo $(for l in en_US de_DE; do LC_ALL=$l.UTF-8 numfmt --grouping 1234567; done)"),
        ("python", "import locale\nprint(*(locale.setlocale(locale.LC_ALL, l + '.UTF-8') and f'{1234567:n}' for l in ('en_US', 'de_DE')))"),
        ("cpp", "#include <iostream>\nint main() { for (auto l : {\"en_US.UTF-8\", \"de_DE.UTF-8\"}) { std::cout.imbue(std::locale(l)); std::cout << 1234567 << ' '; } }"),
        ("php", "<?php foreach (['en_US', 'de_DE'] as $l) echo (new NumberFormatter($l, NumberFormatter::DECIMAL))->format(1234567), ' ';"),
    ])
    .await;
}

#[tokio::test]
async fn network_interfaces_can_be_listed() {
    all_print("lo", &[
        ("bash", "ip -brief address show up | cut -d' ' -f1"),
        ("python", "import socket\nprint(socket.if_nameindex()[0][1])"),
        ("javascript", "console.log(...Object.keys(require('os').networkInterfaces()))"),
        ("ruby", "require 'socket'; puts Socket.getifaddrs.first.name"),
        ("go", "package main\nimport \"net\"\nimport \"fmt\"\nfunc main() { all, _ := net.Interfaces(); fmt.Println(all[0].Name) }"),
    ])
    .await;
}

#[tokio::test]
async fn everyday_commands_and_system_files_work() {
    let script = r#"set -e
        git init -q r; echo a > r/f; git -C r add f; git -C r commit -qm first
        echo b > r/f; git -C r diff > change; patch -sRp1 -d r < change
        zip -qr r.zip r; tar -cJf r.txz r; rm -rf r; unzip -q r.zip; tar -xf r.txz -C /var/tmp
        curl -s file:///var/tmp/r/f
        ps -o comm= -p $$
        echo '{"n": 6}' | jq .n | sed 's/$/ * 7/' | bc
        getent services http | awk '{ print $2 }'
        getent passwd "$USER" | cut -d: -f6 | grep -x "$HOME"
        ulimit -s unlimited"#;
    let executor = Executor::start("");
    for language in ["bash", "python"] {
        let request =
            snippet(language, "").with_program(|it| it.command = strings(&["bash", "-c", script]));
        assert_eq!(
            executor.run(request).await.ok(),
            "a\nbash\n42\n80/tcp\n/tmp\n"
        );
    }
}

#[tokio::test]
async fn a_system_call_that_is_newer_than_the_list_lets_the_c_library_fall_back() {
    let code = "import os\nopen('f', 'w').close()\nos.chmod('f', 0o640, follow_symlinks=False)\nprint(oct(os.stat('f').st_mode))";
    all_print("0o100640", &[("python", code)]).await;
}

#[tokio::test]
async fn sanitizers_pass_a_correct_program_and_catch_a_wrong_one() {
    let executor = Executor::start("");
    let code = "#include <stdlib.h>\nint main(int n, char **v) { volatile char *p = (char *)calloc(1, 1); return p[n - 1]; }";
    for language in ["c", "cpp"] {
        let checked = |args: &[&str]| {
            snippet(language, code).with_program(|program| {
                program.compile_args = strings(&["-fsanitize=address,undefined"]);
                program.args = strings(args);
            })
        };
        assert_eq!(executor.run(checked(&[])).await.ok(), "");
        let wrong = executor.run(checked(&["beyond"])).await;
        assert!(wrong.err().contains("heap-buffer-overflow"), "{wrong:?}");
    }
}

#[tokio::test]
async fn java_has_room_for_an_array_that_fits_the_limit_and_no_more() {
    let executor = Executor::start("");
    let code = java(
        "var all = new byte[Integer.parseInt(a[0]) << 20]; java.util.Arrays.fill(all, (byte) 1); \
         long sum = 0; for (int i = 0; i < 3000000; i++) sum += String.valueOf(i).length(); \
         System.out.print(all.length >> 20);",
    );
    let array = |size: u64, limit: u64| {
        snippet("java", &code)
            .with_program(|program| program.args = vec![size.to_string()])
            .with_limits(|limits| limits.memory_bytes = Some(limit * MIB))
    };
    for (size, limit) in [(16, 64), (185, 256), (850, 1024)] {
        assert_eq!(
            executor.run(array(size, limit)).await.ok(),
            size.to_string()
        );
    }
    let over = executor.run(array(260, 256)).await;
    over.expect(Outcome::MemoryLimit, "256 MiB");
}

#[tokio::test]
async fn java_draws_text() {
    let code = java(
        "var image = new java.awt.image.BufferedImage(9, 20, 1); image.createGraphics().drawString(\"H\", 0, 15); \
         System.out.print(java.util.Arrays.stream(image.getRGB(0, 0, 9, 20, null, 0, 9)).distinct().count() > 1);",
    );
    all_print("true", &[("java", &code)]).await;
}

#[tokio::test]
async fn pandas_has_workbooks_and_tables_and_charts_have_every_script() {
    let code = r#"
import io, warnings
import matplotlib.pyplot as plt, pandas as pd
table = pd.DataFrame({"a": [1, 2, 4], "b": [1, 3, 9]})
table.to_excel("t.xlsx", index=False)
assert pd.read_excel("t.xlsx").equals(table)
assert pd.read_html(io.StringIO(table.to_html(index=False)))[0].equals(table)
assert "|" in table.to_markdown() and "<table" in table.style.to_html()
warnings.filterwarnings("error", "Glyph")
plt.bar(["東京", "上海", "서울", "ひらがな", "Київ"], range(5))
plt.savefig("chart.png")
print(round(table.a.corr(table.b, method="spearman")))
"#;
    all_print("1", &[("python-data", code)]).await;
}
