//! Verdicts against known answers, witnesses against direct evaluation, and proofs against a numerical search.

use crate::kernel::seeded;
use crate::support::{Folder, assert_close, repository};
use proptest::prelude::*;
use rayon::prelude::*;
use socc::check::{Checks, Finding, Verdict, check};
use socc::kernel::Kernel;
use socc::model;
use socc::numeric::Batch;

fn checked(source: &str) -> Checks {
    check(&model::parse(&source.replace("; ", "\n"), &[]).unwrap_or_else(|error| panic!("{source}: {error}")))
}

fn part(checks: &Checks, index: usize) -> &Finding {
    &checks.assumptions[1].parts[index].finding
}

#[test]
fn known_problems_get_their_true_verdicts() {
    let cases: Vec<&str> = include_str!("../checks/verdicts.txt")
        .lines()
        .filter(|line| line.contains('|') && !line.starts_with('#'))
        .collect();
    let mistake = |line: &&str| {
        let [truth, name, source] = line.splitn(3, '|').map(str::trim).collect::<Vec<_>>().try_into().unwrap();
        let checks = checked(source);
        let own = |index: usize| checks.assumptions.get(index).map(|assumption| &assumption.finding);
        let findings = [own(0), Some(part(&checks, 0)), Some(part(&checks, 1)), Some(part(&checks, 2)), own(2)];
        let letters = findings.map(|finding| finding.map_or('-', |it| ['H', 'U', 'V'][it.verdict as usize]));
        let fate = if checks.refusal.is_some() {
            "refuse"
        } else if checks.regime.ground_state {
            "ground"
        } else {
            "horizon"
        };
        let agrees = |(true_, found): (char, char)| {
            true_ == '?' || true_.to_ascii_uppercase() == found || true_.is_lowercase() && found == 'U'
        };
        let is_backed = findings.iter().flatten().all(|it| {
            it.verdict != Verdict::Violated
                || it.witness.is_some() && it.help.is_some() && !it.labels.is_empty()
                || name == "nothing at all"
                || name.contains("no force")
        });
        let is_right = truth.chars().zip(letters).all(agrees) && truth.ends_with(fate) && is_backed;
        (!is_right).then(|| format!("{name}: {} {fate}, not {truth}", String::from_iter(letters)))
    };
    assert_eq!(cases.par_iter().filter_map(mistake).collect::<Vec<_>>(), Vec::<String>::new());
}

#[test]
fn no_example_is_refused_or_left_undecided() {
    for entry in std::fs::read_dir(repository("examples")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "soc") {
            let checks = check(&model::load(&path, &[]).unwrap());
            assert!(checks.refusal.is_none() && checks.verdict() != Verdict::Unknown, "{path:?}: {:?}", checks.notes());
        }
    }
}

#[test]
fn a_recovered_energy_is_the_one_the_drift_came_from() {
    let checks = checked(
        "state x; state y; sigma = [[1, 0], [1, 2]]; let p = [x^3 + cos(x) * y, sin(x) + tanh(y)]; drift = -[p[1] + p[2], p[1] + 5 * p[2]]",
    );
    let found = |point: [f64; 2]| checks.problem.graph.evaluate(checks.problem.energy.unwrap(), &point);
    let truth = |[x, y]: [f64; 2]| x.powi(4) / 4.0 + x.sin() * y + y.cosh().ln();
    assert!(checks.regime.symmetric);
    assert_close(found([0.7, -1.3]) - found([0.0, 0.0]), truth([0.7, -1.3]), 1e-14);
}

#[test]
fn the_regime_follows_what_was_found() {
    let regime = |source| checked(source).regime;
    assert!(regime("state x; E = x^2; T = 9").hybrid && !regime("state x; E = -x^2 / 2; T = 9").hybrid);
    assert!(regime("state x; f = abs(x)").smooth && !regime("state x; E = abs(x); f = x^2").smooth);
    assert!(!regime("state x[3]; f = sum(x^2) + 1 / norm(x)").smooth);
    assert!(!regime("state x; state y; drift = [-x - y, x - y]").symmetric);
}

#[test]
fn reports_read_well() {
    let sources = [
        ("holds", "state x\nstate y\ndrift = [y - x^3, x - y^3]\ng = -x\nT = 2\n"),
        ("fall", "state x\nstate y\nf = x^2 + y^2 + 0.2 * x * y^2 - x^3 / 15\n"),
        ("flat", "state x[9]\nE = sum((x[2..9] - x[1..8])^2)\nT = 1\n"),
        ("rotation", "state x\nstate y\ndrift = [-x - y, x - y]\n"),
        ("kink", "state x\nE = x^2 + 3 * abs(x - 1)\n"),
        ("pole", "state x[3]\nf = sum(x^2) - 1 / norm(x)\n"),
        ("undefined", "state x\nf = x^2 + log(x)\n"),
        ("reward", "state x\nE = x^2 / 2\ng = x - x^4\nT = 1\n"),
    ];
    for (name, source) in sources {
        let run = Folder::new().write("a.soc", source).socc("check a.soc").exits(if name == "holds" { 0 } else { 3 });
        insta::assert_snapshot!(name, run.stdout);
    }
}

#[test]
fn the_commands_act_on_the_verdicts() {
    let folder = Folder::new();
    folder.write("escape.soc", "state x\nf = x\n").write("open.soc", "state x\nf = x^2 + sin(x) / x\n");
    folder.socc("solve escape.soc").exits(3).says("escapes").says("escape.soc:2:5");
    assert!(!folder.path("escape.sol").exists());
    let confining = &folder.socc("check escape.soc --json").exits(3).json()["assumptions"]["confining"];
    assert_eq!((&confining["verdict"], &confining["terms"][0]["line"]), (&"violated".into(), &2.into()));
    assert_eq!(confining["witness"]["curve"][0], "-s");
    assert_eq!(folder.socc("check open.soc --json").exits(4).json()["assumptions"]["confining"]["verdict"], "unknown");
}

/// A term in x and y with small whole coefficients, so that nothing hides beyond the reach of a search.
fn term() -> impl Strategy<Value = String> {
    let inner = prop::sample::select(vec![
        "x",
        "y",
        "(x - 1)",
        "(x + y)",
        "(x - 2 * y)",
        "(x * y)",
        "(y - x^2)",
        "(x^2 + y^2 - 2)",
    ]);
    let shapes = vec![
        "#",
        "#^2",
        "#^2",
        "#^2",
        "#^3",
        "#^4",
        "#^4",
        "x * #",
        "y^2 * #^2",
        "sin(#)",
        "x * cos(#)",
        "exp(-#^2)",
        "y * exp(-#^2)",
        "exp(# / 8)",
        "cosh(# / 8)",
        "sqrt(1 + #^2)",
        "log(1 + #^2)",
        "x^2 / (1 + #^2)",
        "tanh(#)",
        "softplus(#)",
        "max(#, 0)^2",
        "# * exp(# / 8)",
    ];
    (prop::sample::select(vec![-2, -1, 1, 1, 2, 3]), prop::sample::select(shapes), inner)
        .prop_map(|(weight, shape, inner)| format!("{weight} * {}", shape.replace('#', inner)))
}

fn sum(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(term(), 0..=most)
        .prop_map(|terms| terms.iter().fold("0".into(), |sum, term| format!("{sum} + {term}")))
}

/// The least value on a circle, by a dense scan that is refined round its lowest point. Overflow is skipped.
fn lowest(kernel: &Kernel, radius: f64) -> f64 {
    let (mut centre, mut width, mut least) = (0.0, std::f64::consts::TAU, f64::INFINITY);
    for count in [4096, 64, 64, 64, 64] {
        let angle = |at: usize| centre + width * (at as f64 / count as f64 - 0.5);
        let values = kernel.eval(&Batch::from_fn(2, count, |i, at| radius * [f64::cos, f64::sin][i](angle(at))));
        let finite = values.data().iter().enumerate().filter(|(_, value)| value.is_finite());
        let Some((at, &value)) = finite.min_by(|a, b| a.1.total_cmp(b.1)) else { break };
        (centre, width, least) = (angle(at), 2.0 * width / count as f64, least.min(value));
    }
    least
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_search_contradicts_a_verdict(energy in sum(3), cost in sum(4), beta in 1..4) {
        let checks = checked(&format!("state x; state y; E = {energy}; f = {cost}; beta = {beta} / 2; start = 0.3"));
        let mut problem = checks.problem.clone();
        let potential = problem.effective_potential().unwrap();
        let kernel = Kernel::compile(&problem.graph, &[potential], 2).unwrap();
        let [near, middle, far] = [3e2, 3e3, 3e4].map(|radius| lowest(&kernel, radius));
        let (below, growing) = (part(&checks, 1), part(&checks, 2));
        if below.verdict == Verdict::Holds {
            // A larger circle also samples a deep floor a little better, which is no fall.
            let drop = 1.0 + 1e-3 * near.abs();
            prop_assert!(!(far < middle - drop && middle < near - drop && far < -10.0), "falls: {near} {middle} {far}");
        }
        if growing.verdict == Verdict::Holds {
            prop_assert!(far == f64::INFINITY || far > near.min(middle) + 0.5, "does not grow: {near} {middle} {far}");
        }
        if let Some(witness) = growing.witness.as_ref().filter(|witness| witness.samples[2].s <= Some(1e3)) {
            for sample in &witness.samples {
                let parts = problem.graph.evaluate_below(&[potential], &sample.point);
                let size = parts.values().fold(1.0, |most: f64, value| most.max(value.abs()));
                prop_assert!(!size.is_finite() || (parts[&potential] - sample.value).abs() <= 1e-6 * size, "{witness:?}");
            }
            let [first, _, last] = [0, 1, 2].map(|index| witness.samples[index].value);
            prop_assert!(below.verdict != Verdict::Violated || last < first.min(0.0), "{witness:?}");
        }
    }
}
