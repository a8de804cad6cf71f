//! What `derive` prints is stable, short, and equal to the potential when it is pasted back.

use crate::support::{Folder, assert_close, repository};
use proptest::prelude::*;
use socc::derive::{self, Equation};
use socc::symbolic::{Formula, Loop};

fn derived(source: &str) -> String {
    derive::text(&derive::derivation(&socc::parse(source, &[]).unwrap()))
}

/// The equation as a `let`. A line of the drift becomes one number, with each entry weighted by its own coordinate.
fn as_definition(place: usize, equation: &Equation) -> String {
    let (left, right, loops) = match &equation.short {
        Some((left, right)) => (left, right, &[][..]),
        None => (&equation.left, &equation.right, &equation.loops[..]),
    };
    let Formula::Call(_, element) = left else {
        return format!("let {}", derive::text(std::slice::from_ref(equation)));
    };
    let loops: String = loops.iter().map(Loop::text).collect();
    format!("let pasted{place} = sum(sum(({} + 2)^2 * ({})){loops})\n", element[0].text(), right.text())
}

#[track_caller]
fn assert_pastes_back(source: &str) {
    let mut problem = socc::parse(source, &[]).unwrap();
    let equations = derive::equations(&problem, &[derive::Part::Drift, derive::Part::Potential]);
    let lines: String = equations.iter().enumerate().map(|(place, equation)| as_definition(place, equation)).collect();
    let pasted = socc::parse(&format!("{source}\n{lines}"), &[]).unwrap_or_else(|error| panic!("{error}"));
    let point: Vec<f64> = (0..problem.dim()).map(|i| (1.0 + (i * i) as f64).sin() * 1.3).collect();
    let total = |prefix: &str| {
        let named = pasted.origin.definitions.iter().filter(|named| named.name.starts_with(prefix));
        named.map(|named| pasted.graph.evaluate(named.nodes[0], &point)).sum::<f64>()
    };
    let weighted = |(&node, x): (_, &f64)| (x + 2.0).powi(2) * problem.graph.evaluate(node, &point);
    assert_close(total("pasted"), problem.drift.iter().zip(&point).map(weighted).sum(), 1e-8);
    if let Some(potential) = problem.effective_potential() {
        assert_close(total("potential"), problem.graph.evaluate(potential, &point), 1e-8);
    }
}

#[test]
fn every_example_has_a_snapshot_that_pastes_back() {
    insta::glob!("../../examples", "*.soc", |path| {
        insta::assert_snapshot!(derive::text(&derive::derivation(&socc::load(path, &[]).unwrap())));
        assert_pastes_back(&std::fs::read_to_string(path).unwrap().replace("load(\"", "load(\"examples/"));
    });
}

#[test]
fn names_and_sums_are_kept() {
    let potential = |source: &str| derived(source).lines().last().unwrap().to_string();
    assert_eq!(
        potential("state x[2] \n let r2 = sum(x^2) \n E = (r2 - 25) * r2 \n f = 2 * x[1]"),
        "potential = 16 * r2^3 - 400 * r2^2 + 2484 * r2 + 4 * x[1] + 100"
    );
    assert_eq!(potential("state x[20] \n E = sum(x^2) / 2 \n f = sum(x^2)"), "potential = 3 * sum(x^2) - 20");
    assert_eq!(potential("state x[900] \n E = sum(x^2)^2 / 4"), "potential = sum(x^2)^3 - 902 * sum(x^2)");
    assert_eq!(potential("state x[3] \n let r = norm(x) \n E = (r - 1)^2"), "potential = 4 * r^2 - 8 * r + 4 / r - 2");
}

#[test]
fn the_length_does_not_grow_with_the_size() {
    let systems = [
        "state x[N] \n E = chain_coupling(x) + sum(x^4) \n f = sum((x - 1)^2)",
        "state x[N] \n E = ring_coupling(x) + sum(cos(x))",
        "let k = [1 + sin(i) / 2 for i in 2..N] \n state x[N] \n E = sum(k * (x[2..N] - x[1..N - 1])^2) + sum(x^4)",
        "state x[N, N] \n E = lattice_coupling(x) + sum(x^4)",
        "state x[N] period 2 * pi \n E = kuramoto(x, N) \n f = synchrony(x)",
        "state x[N] \n E = sum((x - mean(x))^2) + sum(x^4)",
        "state r[N, 3] \n E = sum(lennard_jones(squared_distances(r), 1, 0.2))",
    ];
    for system in systems {
        let source = |size| format!("use networks \n use pairs \n param N = {size} \n beta = 1.5 \n {system}");
        let text = derived(&source(25));
        assert!(text.lines().count() <= 20, "{text}");
        assert!(text.len() < derived(&source(12)).len() + 150, "{text}");
        assert_pastes_back(&source(12));
    }
}

#[test]
fn a_formula_that_doubles_with_each_line_stays_short() {
    let steps: String = (1..60).map(|i| format!("fn s{i}(v) = step(s{}(v))\n", i - 1)).collect();
    let source = format!("state x \n fn step(v) = sin(v) * cos(v) \n fn s0(v) = v \n {steps} E = s59(x)");
    assert!(derived(&source).len() < 300_000);
    assert_pastes_back(&source);
}

#[test]
fn latex_has_greek_letters_sums_and_fractions() {
    let source = "state phi[9] \n state θ \n let my_sum = sum(phi^2) \n E = my_sum^2 / 3 + sqrt(1 + θ^2) \n f = abs(θ) + sum(cos(phi))";
    insta::assert_snapshot!(derive::latex(&derive::derivation(&socc::parse(source, &[]).unwrap())));
}

#[test]
fn the_command_prints_values_and_traces_a_nan() {
    let folder = Folder::new();
    folder.write("a.soc", "state x\nE = x^4 / 4 - x^2\nf = cos(x) +\n    0.5 * log(x)\nbeta = 2.5\n");
    let rows = folder.write("good.csv", "x\n0.3\n").socc("derive a.soc --at good.csv").exits(0).rows();
    assert_close(rows[0][0], 18.318762364070075 + 6.25 * 0.3f64.ln(), 1e-13);
    folder.write("bad.csv", "1\n-2\n").socc("derive a.soc --at bad.csv").exits(1).says("x = -2").says("a.soc:4:11");
    let vortex = repository("examples/vortex.soc");
    folder.run("socc", &["derive", vortex.to_str().unwrap()]).exits(0).says("no effective potential");
}

fn site_term() -> impl Strategy<Value = String> {
    let leaves = ["x[i]", "x[i + 1]", "x[i + 2]", "x[1]", "x[N + 1 - i]", "y[i]", "k[i]", "m", "z", "2", "0.5", "pi"];
    prop::sample::select(leaves.to_vec()).prop_map(String::from).prop_recursive(3, 10, 2, |inner| {
        let forms = [
            "(A + B)",
            "(A - B)^2",
            "A * B",
            "sin(A - B)",
            "A / (2 + (B)^2)",
            "max(A, B + 0.123)",
            "sqrt(1 + (A)^2) * B",
        ];
        (inner.clone(), inner, prop::sample::select(forms.to_vec()))
            .prop_map(|(a, b, form)| form.replace('A', &a).replace('B', &b))
    })
}

proptest! {
    #![proptest_config(crate::symbolic::seeded(150))]

    #[test]
    fn random_chains_paste_back(energy in site_term(), cost in site_term(), size in 3..12usize, noise in 1..3) {
        assert_pastes_back(&format!(
            "param N = {size} \n state x[N] \n state z \n let k = [cos(i) for i in 1..N] \n let y = tanh(x) * z
             let m = mean(x^2) \n beta = 0.7 \n sigma = {noise}
             E = sum({energy} for i in 1..N - 2) + m^2 \n f = sum({cost} for i in 1..N - 2)"
        ));
    }
}
