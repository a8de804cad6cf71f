//! Each function of the standard library, against published values and closed forms.

use crate::language::{assert_values, values_after};
use crate::support::{Folder, repository};
use socc::model::stdlib::{EXAMPLES, MODULES};

#[test]
fn wells() {
    let cases: &[(&str, &[f64])] = &[
        ("double_well([-1, 0, 1, 2])", &[0.0, 1.0, 0.0, 9.0]),
        ("tilted_well([-1, 1], 0.3)", &[-0.3, 0.3]),
        ("ring([0, 8, 16], 4)", &[0.0, -64.0, 0.0]),
        (
            "muller_brown([-0.558, 0.623, -0.05, -0.822], [1.442, 0.028, 0.467, 0.624])",
            &[-146.70, -108.17, -80.768, -40.665],
        ),
        ("three_hole([-1.048, 1.048, 0], [-0.042, -0.042, 1.537])", &[-3.9949, -3.9949, -2.1721]),
    ];
    assert_values("use wells", cases, 1e-4);
}

#[test]
fn pairs() {
    let cases: &[(&str, &[f64])] = &[
        ("squared_distances([[0, 0], [3, 0], [3, 4]])", &[9.0, 25.0, 16.0]),
        ("squared_bonds([[0, 0], [3, 0], [3, 4]])", &[9.0, 16.0]),
        ("lennard_jones([1.5, 1.5 * 2^(1/6)]^2, 3, 1.5)", &[0.0, -3.0]),
        ("morse([2, 2 - log(2) / 3, 50]^2, 5, 3, 2)", &[-5.0, 0.0, 0.0]),
        ("spring([2, 5]^2, 4, 2)", &[0.0, 18.0]),
    ];
    assert_values("use pairs", cases, 1e-12);
}

#[test]
fn networks() {
    let cases: &[(&str, &[f64])] = &[
        ("[chain_coupling(x), ring_coupling(x)]", &[5.625, 6.75]),
        ("lattice_coupling([[0, 1, 3], [0, 0, 0]])", &[7.5]),
        ("laplacian(W)", &[2.0, -2.0, 0.0, -2.0, 3.0, -1.0, 0.0, -1.0, 1.0]),
        ("[graph_coupling(x, W), dot(x, laplacian(W) @ x) / 2]", &[6.75, 6.75]),
        ("[kuramoto([1, 1, 1], 2), kuramoto([0, pi], 2)]", &[-2.0, 1.0]),
        ("kuramoto_drift([0, pi / 2], [1, 5], 2)", &[2.0, 4.0]),
        ("[synchrony([2, 2]), synchrony(2 * pi / 3 * [0, 1, 2])]", &[1.0, 0.0]),
    ];
    assert_values("use networks \n let W = [[0, 2, 0], [2, 0, 1], [0, 1, 0]]", cases, 1e-14);
}

#[test]
fn costs() {
    let cases: &[(&str, &[f64])] = &[
        ("[target(x, [0.5, 0, 0]), target(x, 0)]", &[5.0, 5.25]),
        ("nearest_target(x, [[0.5, 0, 0], [0.5, -1, 3]], 0.1)", &[1.0]),
        ("[angle_target([0.5, 2 * pi], [0.5, 0]), angle_target(pi, 0)]", &[0.0, 4.0]),
        ("soft_step([-1, 0, 1], 0.01)", &[0.0, 0.5, 1.0]),
        ("wall([-1, 3], 0.01)", &[0.0, 3.0]),
        ("[in_ball([r, 1], [0, 1], 2, 0.01) for r in 1..3]", &[1.0, 0.5, 0.0]),
        ("[in_box(x, -2, high, 0.01) for high in 1..3]", &[0.0, 0.5, 1.0]),
        ("[outside_ball([r, 1], [0, 1], 2, 0.01) for r in [1, 4]]", &[0.0, 3.0]),
        ("[obstacle([r, 1], [0, 1], 2) for r in [0, 2]]", &[1.0, (-0.5f64).exp()]),
    ];
    assert_values("use costs", cases, 1e-12);
}

#[test]
fn every_function_is_commented_documented_and_tested() {
    let manual = std::fs::read_to_string(repository("docs/stdlib.md")).unwrap();
    for (_, text) in MODULES {
        let lines: Vec<&str> = text.lines().collect();
        for (above, line) in lines.iter().zip(&lines[1..]) {
            let Some(signature) = line.strip_prefix("fn ").and_then(|rest| rest.split(" =").next()) else { continue };
            assert!(above.starts_with('#') && manual.contains(&format!("`{signature}`")), "{signature}");
            assert!(include_str!("stdlib.rs").contains(signature.split_inclusive('(').next().unwrap()), "{signature}");
        }
    }
    let all: String = MODULES.iter().map(|(name, _)| format!("use {name}\n")).collect();
    assert_eq!(values_after(&all, "target(double_well(x[3]), 1)"), [64.0]);
}

#[test]
fn new_starts_a_file_that_loads_and_never_overwrites_one() {
    let folder = Folder::new();
    for (example, _) in EXAMPLES {
        folder.socc(&format!("new my_{example} --example {example}")).exits(0);
        socc::load(folder.path(&format!("my_{example}.soc")), &[]).unwrap();
    }
    folder.socc("new ring").exits(0);
    assert!(folder.socc("derive ring.soc").exits(0).stdout.contains("2484 * r2"));
    folder.write("mine.soc", "precious").socc("new mine.soc").exits(1).says("exists");
    assert_eq!(std::fs::read_to_string(folder.path("mine.soc")).unwrap(), "precious");
    folder.socc("new other --example nothing").exits(2).says("double_well");
}

#[test]
fn completions_are_valid_bash() {
    let folder = Folder::new();
    let script = folder.socc("completions bash").exits(0).stdout;
    folder.write("socc.bash", script);
    let asked = "source socc.bash; COMP_WORDS=(socc der); COMP_CWORD=1; _socc socc der socc; echo ${COMPREPLY[@]}";
    assert_eq!(folder.run("bash", &["-c", asked]).exits(0).stdout, "derive\n");
}
