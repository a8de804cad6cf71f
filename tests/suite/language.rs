//! What each form of the language means.

use crate::support::{Folder, assert_close, repository};
use socc::Override;

/// The elements of an expression at `x = [0.5, -1, 2]`, after some declarations.
pub fn values_after(declarations: &str, expression: &str) -> Vec<f64> {
    let source = format!("state x[3]\n{declarations}\nlet result = {expression}");
    let problem = socc::parse(&source, &[]).unwrap_or_else(|error| panic!("{error}"));
    let result = problem.origin.definitions.iter().find(|named| named.name == "result").unwrap();
    result.nodes.iter().map(|&node| problem.graph.evaluate(node, &[0.5, -1.0, 2.0])).collect()
}

#[track_caller]
pub fn assert_values(declarations: &str, cases: &[(&str, &[f64])], tolerance: f64) {
    for (expression, truth) in cases {
        let found = values_after(declarations, expression);
        let agree = found.iter().zip(*truth).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0));
        assert!(agree && found.len() == truth.len(), "{expression} is {found:?}, not {truth:?}");
    }
}

#[test]
fn operators_bind_as_documented() {
    let cases: &[(&str, &[f64])] = &[
        (
            "[-2^2, 2^3^2, 2**-1, 2^-1 * 4, 1 - -2, 8 / 2 / 2, 1/3, .5e1]",
            &[-4.0, 512.0, 0.5, 2.0, 3.0, 2.0, 1.0 / 3.0, 5.0],
        ),
        ("1..5 - 2", &[1.0, 2.0, 3.0]),
        ("[len(3..1), sum(i for i in 2..1), prod(i for i in 2..1)]", &[0.0, 0.0, 1.0]),
        ("if 1 > 2 and 1 > 2 or 2 > 1 then 1 else 2 + 3", &[1.0]),
        ("if x > 0 then x else 7", &[0.5, 7.0, 2.0]),
        (
            "[0 < x[1] < 1, 0 < x[3] < 1, not x[1] > 0, x[3] >= 2, x[3] == 2, x[3] != 2]",
            &[1.0, 0.0, 0.0, 1.0, 1.0, 0.0],
        ),
        ("[if i > 1 and x[i - 1] > 0 then 1 else 0 for i in 1..3]", &[0.0, 1.0, 0.0]),
        ("[(-1)^3, 2^x[3], x[3]^0.5 * sqrt(2)]", &[-1.0, 4.0, 2.0]),
    ];
    assert_values("", cases, 1e-14);
}

#[test]
fn vectors_and_matrices() {
    let cases: &[(&str, &[f64])] = &[
        ("A @ x", &[4.5, 9.0]),
        ("[1, -1] @ A", &[-3.0, -3.0, -3.0]),
        ("A @ transpose(A)", &[14.0, 32.0, 32.0, 77.0]),
        ("2 * A @ x / 9", &[1.0, 2.0]),
        ("[A[2], A[1, 1..3], x[[3, 3, 1]]]", &[4.0, 5.0, 6.0, 1.0, 2.0, 3.0, 2.0, 2.0, 0.5]),
        ("A[1..2, 3]", &[3.0, 6.0]),
        (
            "[sum(A), mean(x), prod(x), dot(x, x), norm([3, 4]), len(A), trace(eye(4))]",
            &[21.0, 0.5, -1.0, 5.25, 5.0, 2.0, 4.0],
        ),
        ("sum(row for row in A)", &[5.0, 7.0, 9.0]),
        ("diag([1, 2]) + zeros(2, 2) + ones(2, 2)", &[2.0, 1.0, 1.0, 3.0]),
        ("[min(x), max(x), max(x[1], 0, x[2]), mod(-1, 3), mod(x[3], 1.5)]", &[-1.0, 2.0, 0.5, 2.0, 0.5]),
        ("max(x, 0)", &[0.5, 0.0, 2.0]),
        ("sum(i * j for i in 1..4 for j in i + 1..4 if i != 2)", &[21.0]),
        ("logsumexp([800 * x[3], 1600])", &[1600.0 + std::f64::consts::LN_2]),
    ];
    assert_values("let A = [[1, 2, 3],\n  [4, 5, 6]]", cases, 1e-14);
}

#[test]
fn inner_names_hide_outer_ones_but_not_a_callees() {
    let declarations = "param k = 2 \n param i = 7 \n fn scaled(x) = k * x \n fn outer(k) = scaled(k)";
    assert_values(declarations, &[("[outer(10), sum(i for i in 1..2), i]", &[20.0, 3.0, 7.0])], 0.0);
}

#[test]
fn text_from_a_paper_reads_as_meant() {
    let cases: &[(&str, &[f64])] = &[
        ("[−x₃² · 2, 2 × π ÷ pi, x[3]⁻¹, ½ * κ, √4, xᵀ @ x, β, 1e−1]", &[-8.0, 2.0, 0.5, 1.5, 2.0, 5.25, 4.0, 0.1]),
        ("if x[1]\u{a0}≤ 0.5 then 1 else 0", &[1.0]),
    ];
    assert_values("param κ = 3 \n beta = 4", cases, 1e-15);
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "# Müller\nstate x\n\nE = x^2 + # well\n    x^4\nf = if x > 0\n then x\n else 0\nβ = 2\n";
    let derived = |bytes: &[u8]| Folder::new().write("a.soc", bytes).socc("derive a.soc").exits(0).stdout;
    let latin1 = b"# M\xfcller\nstate x\nE = x^2 + x^4\nf = if x > 0 then x else 0\nbeta = 2".to_vec();
    let texts =
        [clean.replace('\n', "\r\n"), clean.replace('\n', "\r"), format!("\u{feff}{clean}"), clean.replace(' ', "\t")];
    for variant in texts.map(String::into_bytes).into_iter().chain([latin1]) {
        assert_eq!(derived(&variant), derived(clean.as_bytes()));
    }
    let utf16: Vec<u8> = clean.encode_utf16().flat_map(u16::to_le_bytes).collect();
    Folder::new().write("a.soc", utf16).socc("derive a.soc").exits(1).says("not UTF-8");
}

#[test]
fn states_join_in_order_with_their_periods_and_start() {
    let source =
        "start = normal([1, 2, 3, 4, 5], 0.5) \n state r[n, 2] \n state a period 2 * pi \n param n = 2 \n T = 3";
    let problem = socc::parse(source, &[]).unwrap();
    assert_eq!(problem.names, ["r[1, 1]", "r[1, 2]", "r[2, 1]", "r[2, 2]", "a"]);
    assert_eq!((&problem.angles[0].form[..], problem.angles[0].period), (&[(4, 1.0)][..], std::f64::consts::TAU));
    assert_eq!((problem.start.mean[4], problem.start.deviation[0], problem.horizon), (5.0, 0.5, Some(3.0)));
}

#[test]
fn periodic_formulas_are_accepted_however_they_are_written() {
    for energy in ["1e6 * cos(3 * a - x)", "sin(a / 2)^2", "(mod(a + pi, 2 * pi) - pi)^2", "exp(20 * cos(a)) * log(x)"]
    {
        socc::parse(&format!("state a period 2 * pi \n state x \n E = {energy}"), &[]).unwrap();
    }
}

#[test]
fn overrides_replace_params_and_three_settings() {
    let source = "param d = 2 \n state x[d] \n beta = 1 / d";
    let overrides = [Override::new("d", 3), Override::new("T", "2 / beta"), Override::new("start", "1,2,3")];
    let problem = socc::parse(source, &overrides).unwrap();
    assert_close(problem.beta, 1.0 / 3.0, 1e-16);
    assert_eq!((problem.horizon, problem.start.mean), (Some(6.0), vec![1.0, 2.0, 3.0]));
    let folder = Folder::new();
    folder.write("a.soc", source).socc("derive a.soc --set Beta=2").exits(2).says("did you mean `beta`");
    folder.socc("derive a.soc --set beta=-1").exits(2).says("above 0");
    folder.socc("derive a.soc --set d").exits(2).says("NAME=VALUE");
}

#[test]
fn modules_and_tables_are_found_beside_the_file_that_names_them() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("work/lib")).unwrap();
    folder.write("work/lib/k.csv", "3\n4\n");
    folder.write(
        "work/lib/mine.soc",
        "use wells\nuse \"mine.soc\"\nlet k = load(\"k.csv\")\nfn deep(s) = k[2] * double_well(s)",
    );
    folder.write("work/a.soc", "use \"lib/mine.soc\"\nlet k = 100\nfn double_well(s) = 0\nstate x\nf = deep(x)");
    assert_eq!(folder.write("p.csv", "2").socc("derive work/a.soc --at p.csv").exits(0).rows(), [[72.0]]);
    folder.write("work/lib/k.csv", "3\n4,x\n").socc("derive work/a.soc").exits(1).says("k.csv:2:").says("mine.soc:3:");
}

#[test]
fn long_sums_and_long_chains_of_names_need_no_deep_stack() {
    let chain: String = (1..20_000).rev().map(|i| format!("let a{i} = a{} + 1\n", i - 1)).collect();
    let sum = vec!["x[3]"; 20_000].join(" + ");
    assert_values(&format!("{chain} let a0 = {sum}"), &[("a19999", &[59_999.0])], 0.0);
}

#[test]
fn the_manuals_listings_load_and_derive_as_it_says() {
    let [language, stdlib] =
        ["language", "stdlib"].map(|page| std::fs::read_to_string(repository(&format!("docs/{page}.md"))).unwrap());
    let listing =
        |page: &str| socc::parse(page.split("```soc").nth(1).unwrap().split("```").next().unwrap(), &[]).unwrap();
    let derived = socc::derive::text(&socc::derive::derivation(&listing(&language)));
    assert!(derived.lines().all(|line| language.contains(line)), "{derived}");
    assert_eq!(listing(&stdlib).dim(), 2);
}
