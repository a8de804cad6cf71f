//! The graph's arithmetic against plain floats, and its derivatives against differences.

use crate::support::assert_close;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use socc::Problem;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

const POINT: [f64; 3] = [0.37, -0.81, 1.13];

type Form = (&'static str, fn(f64, f64) -> f64);

const FORMS: [Form; 14] = [
    ("(A + B)", |a, b| a + b),
    ("(A - 2 * B)", |a, b| a - 2.0 * b),
    ("(A * B)", |a, b| a * b),
    ("(A / (1 + B^2))", |a, b| a / (1.0 + b * b)),
    ("((A - B)^2 / 4)", |a, b| (a - b).powi(2) / 4.0),
    ("(sin(A) * cos(B))", |a, b| a.sin() * b.cos()),
    ("(tanh(A) + atan(B))", |a, b| a.tanh() + b.atan()),
    ("(exp(-A^2) * B)", |a, b| (-a * a).exp() * b),
    ("log(1 + A^2 + B^2)", |a, b| (1.0 + a * a + b * b).ln()),
    ("norm([A, B, 1])", |a, b| (a * a + b * b + 1.0).sqrt()),
    ("logsumexp([A, B])", |a, b| (a.exp() + b.exp()).ln()),
    ("(erf(A) * tan(sin(B)))", |a, b| libm::erf(a) * b.sin().tan()),
    ("((2 + sinh(sin(A)))^cosh(cos(B)))", |a, b| (2.0 + a.sin().sinh()).powf(b.cos().cosh())),
    ("(if x[1] > 0 and x[2] > 0 then A else B)", |_, b| b),
];

/// A formula, and its value at `POINT` by plain arithmetic.
fn formula() -> impl Strategy<Value = (String, f64)> {
    let leaves = vec![("x[1]", POINT[0]), ("x[2]", POINT[1]), ("x[3]", POINT[2]), ("(1/3)", 1.0 / 3.0), ("2", 2.0)];
    prop::sample::select(leaves).prop_map(|(text, value)| (text.to_string(), value)).prop_recursive(3, 12, 2, |inner| {
        (inner.clone(), inner, 0..FORMS.len())
            .prop_map(|(a, b, form)| (FORMS[form].0.replace('A', &a.0).replace('B', &b.0), FORMS[form].1(a.1, b.1)))
    })
}

/// The first and second derivative of E along `direction`, by differences of fourth order.
fn along(problem: &Problem, direction: [f64; 3]) -> (f64, f64) {
    let step = 1e-3;
    let at = |count: f64| {
        let point: Vec<f64> = POINT.iter().zip(direction).map(|(x, by)| x + count * step * by).collect();
        problem.graph.evaluate(problem.energy.unwrap(), &point)
    };
    let first = (8.0 * (at(1.0) - at(-1.0)) - at(2.0) + at(-2.0)) / (12.0 * step);
    (first, (16.0 * (at(1.0) + at(-1.0)) - at(2.0) - at(-2.0) - 30.0 * at(0.0)) / (12.0 * step * step))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn the_drift_and_the_potential_match_differences((text, value) in formula()) {
        let source = format!("state x[3] \n E = {text} \n f = x[2] \n beta = 1.7 \n sigma = [[1, 0, 0], [0.5, 2, 0], [0, -1, 1]]");
        let mut problem = socc::parse(&source, &[]).unwrap();
        assert_close(problem.graph.evaluate(problem.energy.unwrap(), &POINT), value, 1e-11);
        let columns = [[1.0, 0.5, 0.0], [0.0, 2.0, -1.0], [0.0, 0.0, 1.0]];
        let slopes = columns.map(|column| along(&problem, column));
        for row in 0..3 {
            let drift: f64 = columns.iter().zip(slopes).map(|(column, (first, _))| -column[row] * first).sum();
            assert_close(problem.graph.evaluate(problem.drift[row], &POINT), drift, 1e-5);
        }
        let truth: f64 = slopes.iter().map(|(first, second)| (1.7 * first).powi(2) - 1.7 * second).sum();
        let potential = problem.effective_potential().unwrap();
        assert_close(problem.graph.evaluate(potential, &POINT), truth + 2.0 * 1.7 * 1.7 * POINT[1], 1e-4);

        let mut white = problem.whitened();
        let (whitened, y) = (white.effective_potential().unwrap(), problem.sigma.as_ref().unwrap().inverse.apply(&POINT));
        assert_close(white.graph.evaluate(whitened, &y), problem.graph.evaluate(potential, &POINT), 1e-9);
    }
}

#[test]
fn constants_are_exact() {
    let mut problem = socc::parse("state x \n E = 0.1 * x^2 \n f = -0.02 * x^2 + (0.1 + 0.2 - 0.3) * x", &[]).unwrap();
    let potential = problem.effective_potential().unwrap();
    assert_eq!(problem.show(potential), "-0.2");
}

#[test]
fn the_work_of_a_potential_grows_with_the_size_alone() {
    for energy in ["sum((x[2..N] - x[1..N - 1])^4)", "sum((x - mean(x))^4)", "(sum(x^2) - 1)^2", "log(sum(exp(x)))"] {
        let work = |size: usize| {
            let mut problem = socc::parse(&format!("param N = {size} \n state x[N] \n E = {energy}"), &[]).unwrap();
            problem.effective_potential();
            problem.graph.work()
        };
        assert!(work(1000) < 11 * work(100), "{energy}: {} and {}", work(100), work(1000));
    }
}
