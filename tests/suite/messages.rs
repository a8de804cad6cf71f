//! The messages for bad programs. Each file of tests/bad holds several, each under a `## title` line.

use crate::support::{Folder, repository};
use proptest::prelude::*;

#[test]
fn the_corpus_of_bad_programs() {
    insta::glob!("../bad", "*.txt", |path| {
        let message = |case: &str| {
            let (title, source) = case.split_once('\n').unwrap();
            let error = socc::parse(source, &[]).err().unwrap_or_else(|| panic!("accepted: {title}"));
            assert_eq!(error.exit_code(), 1, "{title}");
            format!("## {title}\n{error}\n\n")
        };
        insta::assert_snapshot!(
            std::fs::read_to_string(path).unwrap().split("## ").skip(1).map(message).collect::<String>()
        );
    });
}

#[test]
fn a_message_quotes_its_whole_line_and_no_other() {
    for end in ["\n", "\r\n"] {
        let message = socc::parse(&["state x", "E = π + kapa * x²", "T = 1"].join(end), &[]).unwrap_err().to_string();
        assert!(message.contains("2:9") && message.contains("2 │ E = π + kapa * x²\n"), "{message}");
        assert!(!message.contains("state x") && !message.contains("T = 1"), "{message}");
    }
}

#[test]
fn errors_are_data_under_json() {
    let folder = Folder::new();
    let json = folder
        .write("a.soc", "param κappa = 2\nstate x\nE = κappa * κapa\nf = 2x")
        .socc("derive a.soc --json")
        .exits(1)
        .json();
    let first = &json["errors"][0];
    assert_eq!(first["help"], "did you mean `κappa`?");
    assert_eq!((&first["labels"][0]["line"], &first["labels"][0]["column"]), (&3.into(), &13.into()));
    assert_eq!(json["errors"][1]["labels"][0]["text"], "x");
}

#[test]
fn limits_are_met_with_a_refusal() {
    let doubling: String = (1..60).map(|i| format!("fn a{i}(s) = a{0}(s) + a{0}(s + 1)\n", i - 1)).collect();
    let calls: String = (1..5000).map(|i| format!("fn a{i}(s) = a{}(s)\n", i - 1)).collect();
    let cases = [
        (format!("E = {}x{}", "(".repeat(100_000), ")".repeat(100_000)), "levels deep"),
        (format!("E = {}x", "-".repeat(100_000)), "levels deep"),
        (format!("E = x{}", "^x".repeat(100_000)), "levels deep"),
        (format!("E = x{}", "[1]".repeat(100_000)), "levels deep"),
        (format!("E = {}x", "if x > 0 then 1 else ".repeat(50_000)), "levels deep"),
        (format!("E = sum(x{})", " for i in 1..1".repeat(100_000)), "levels deep"),
        (format!("fn a0(s) = s\n{calls}E = a4999(x)"), "levels deep"),
        (format!("fn a0(s) = s\n{doubling}E = a59(x)"), "million operations"),
        ("E = sum(x * i * j for i in 1..1e5 for j in 1..1e5)".into(), "million operations"),
        ("E = sum(ones(3000, 3000) @ ones(3000, 3000))".into(), "million operations"),
        ("state y[50000]\nE = prod(y)".into(), "million operations"),
        ("a b\n".repeat(1000), "980 more errors"),
    ];
    for (source, words) in cases {
        let message = socc::parse(&format!("state x\n{source}"), &[]).unwrap_err().to_string();
        assert!(message.contains(words) && message.len() < 20_000, "{}", &message[..message.floor_char_boundary(600)]);
    }
}

const PIECES: [&str; 24] = [
    "(",
    ")",
    "[",
    "]",
    ",",
    "\n",
    "\"",
    "..",
    "^",
    "-",
    "0",
    "1e308",
    " if ",
    " for i in ",
    "²",
    "₁",
    "é",
    "@",
    "x",
    "/",
    "[]",
    "=",
    "#",
    "\u{a0}",
];

proptest! {
    #![proptest_config(crate::symbolic::seeded(400))]

    #[test]
    fn a_mangled_example_is_read_or_refused(
        name in prop::sample::select(vec!["vortex", "noise_matrix", "two_targets", "rotor", "ring"]),
        edits in prop::collection::vec((0.0..1.0, 0..4usize, 0..PIECES.len()), 1..4),
    ) {
        let mut text = std::fs::read_to_string(repository(&format!("examples/{name}.soc"))).unwrap();
        for (share, length, piece) in edits {
            let start = text.floor_char_boundary((share * text.len() as f64) as usize);
            text.replace_range(start..text.ceil_char_boundary(start + length), PIECES[piece]);
        }
        match socc::parse(&text, &[]) {
            Ok(problem) => prop_assert!(socc::derive::text(&socc::derive::derivation(&problem)).contains("drift(")),
            Err(error) => prop_assert!(error.to_string().contains("problem.soc:"), "{error}"),
        }
    }
}
