//! The JIT against the interpreter, the graph and finite differences, and intervals against floats.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use socc::kernel::{Interval, Kernel, apply_in_place};
use socc::numeric::Batch;
use socc::numeric::random::{normal, stream};
use socc::symbolic::rational::ratio;
use socc::symbolic::{Func, Graph, Node};

const VARIABLES: usize = 4;

/// An operation, the earlier values that it takes, and a small number.
type Step = (u8, [usize; 3], i64);

fn steps(most: usize) -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..12_u8, any::<[usize; 3]>(), -6..=6_i64), 1..most)
}

/// Values of moderate size that share their parts. Those that are `smooth` have no branch.
fn build(graph: &mut Graph, steps: &[Step], smooth: bool) -> Vec<Node> {
    let mut values: Vec<Node> = (0..VARIABLES).map(|index| graph.var(index)).collect();
    for &(operation, operands, number) in steps {
        let [a, b, c] = operands.map(|operand| values[operand % values.len()]);
        let (weight, wave) = (ratio(number, 7), graph.call(Func::Sin, a));
        let positive = graph.combine([(Node::ONE, ratio(2, 1)), (wave, ratio(1, 1))]);
        let pick = |funcs: &[Func]| funcs[operands[1] % funcs.len()];
        let value = match operation {
            0 | 1 => graph.combine([(a, weight), (b, ratio(-1, 3)), (Node::ONE, ratio(number, 10))]),
            2 => graph.sub(wave, b),
            3 | 4 => graph.mul(wave, b),
            5 => graph.div(b, positive),
            6 => graph.pow(positive, ratio(number, 2 + operands[1] as u64 % 2)),
            7 => graph.call(pick(&[Func::Exp, Func::Tan, Func::Sinh, Func::Cosh]), wave),
            8 => graph.call(pick(&[Func::Cos, Func::Tanh, Func::Atan, Func::Erf, Func::Softplus, Func::Sigmoid]), a),
            9 => graph.call(Func::Log, positive),
            10 if !smooth => graph.select(values[operands[0] % VARIABLES], b, c),
            _ => graph
                .combine(values.iter().rev().take(40).zip(1..).map(|(&value, k)| (value, ratio(number, 20 + k * k)))),
        };
        values.push(value);
    }
    values
}

fn points(len: usize) -> Batch {
    let mut draws = stream(5, len as u64);
    Batch::from_fn(VARIABLES, len, |_, _| normal(&mut draws))
}

fn is_near(a: f64, b: f64, tolerance: f64) -> bool {
    a == b || (a - b).abs() <= tolerance * (1.0 + b.abs())
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn machine_code_agrees_with_the_interpreter_and_the_graph(steps in steps(300), len in 0..200_usize, doublings in 0..3_u32) {
        let mut graph = Graph::new();
        let outputs: Vec<Node> = build(&mut graph, &steps, false).into_iter().rev().step_by(7).collect();
        let points = points(len);
        let compiled = Kernel::compile_within(&graph, &outputs, VARIABLES, 16_usize << doublings).unwrap().eval(&points);
        let interpreted = Kernel::interpreted(&graph, &outputs, VARIABLES).eval(&points);
        prop_assert!(compiled.data().iter().zip(interpreted.data()).all(|(&a, &b)| is_near(a, b, 1e-12)));
        for at in (0..len).rev().step_by(13) {
            let truth = graph.evaluate_below(&outputs, &points.point(at));
            prop_assert!(compiled.point(at).into_iter().zip(&outputs).all(|(found, node)| is_near(found, truth[node], 1e-9)));
        }
    }

    #[test]
    fn compiled_derivatives_agree_with_differences(steps in steps(25)) {
        const STEP: f64 = 1e-3;
        let mut graph = Graph::new();
        let root = *build(&mut graph, &steps, true).last().unwrap();
        let mut outputs: Vec<Node> = (0..VARIABLES).map(|index| graph.derivative(root, index)).collect();
        outputs.push(graph.laplacian(root));
        let (points, value) = (points(9), Kernel::compile(&graph, &[root], VARIABLES).unwrap());
        let derivatives = Kernel::compile(&graph, &outputs, VARIABLES).unwrap().eval(&points);
        for at in 0..points.len() {
            let (point, found, mut laplacian) = (points.point(at), derivatives.point(at), 0.0);
            for (axis, &slope) in found[..VARIABLES].iter().enumerate() {
                let stencil = Batch::from_fn(VARIABLES, 5, |i, k| point[i] + if i == axis { (k as f64 - 2.0) * STEP } else { 0.0 });
                let [a, b, c, d, e] = value.eval(&stencil).data().try_into().unwrap();
                prop_assert!(is_near(slope, (a - 8.0 * b + 8.0 * d - e) / (12.0 * STEP), 1e-6));
                laplacian += (16.0 * (b + d) - 30.0 * c - a - e) / (12.0 * STEP * STEP);
            }
            prop_assert!(is_near(found[VARIABLES], laplacian, 1e-5));
        }
    }

    #[test]
    fn an_interval_holds_every_value_in_its_box(steps in steps(40), width in 0.0..2.0_f64) {
        let mut graph = Graph::new();
        let (root, points) = (*build(&mut graph, &steps, false).last().unwrap(), points(20));
        let centre = points.point(0);
        let range = Interval::of_node(&graph, root, |i| Interval::new(centre[i] - width, centre[i] + width));
        for at in 0..points.len() {
            let inside: Vec<f64> = centre.iter().zip(points.point(at)).map(|(x, z)| x + width * (2.0 * z).clamp(-1.0, 1.0)).collect();
            let value = graph.evaluate(root, &inside);
            prop_assert!(range.low <= value && value <= range.high, "{value} is outside {range:?}");
        }
    }
}

#[test]
fn intervals_round_outward_and_keep_what_is_exact() {
    let tenth = Interval::of(&ratio(1, 10));
    let one = (0..10).fold(Interval::ZERO, |sum, _| sum + tenth);
    assert!(one.low < 1.0 && one.high > 1.0 && one.high - one.low < 1e-14);
    assert_eq!(Interval::point(1.0) + Interval::point(1e-30), Interval::new(1.0, 1.0_f64.next_up()));
    assert_eq!(Interval::point(1.5) * Interval::new(-2.0, 4.0), Interval::new(-3.0, 6.0));
    assert_eq!(Interval::WHOLE.pow(&ratio(2, 1)), Interval::new(0.0, f64::INFINITY));
    assert_eq!(Interval::new(-1.0, 1.0).recip(), Interval::WHOLE);
    assert_eq!(Interval::new(1.0, 2.0).apply(Func::Sin).high, 1.0);
    assert_eq!(Interval::new(1.0, 2.0).apply(Func::Tan), Interval::WHOLE);
    assert!(Interval::point(-800.0).apply(Func::Exp).high > 0.0);
}

#[test]
fn vector_functions_agree_with_the_system_library() {
    let sizes = (-1200..=1200).map(|step| 10_f64.powf(f64::from(step) / 100.0));
    let special = [0.0, 1e-310, 709.7, 710.3, 745.0, 1e300, f64::INFINITY, f64::NAN];
    let arguments: Vec<f64> = sizes.chain(special).flat_map(|x| [x, -x]).collect();
    for (func, chunk) in Func::ALL.into_iter().flat_map(|func| arguments.chunks(16).map(move |chunk| (func, chunk))) {
        let mut values = chunk.to_vec();
        apply_in_place(func, &mut values);
        for (&x, found) in chunk.iter().zip(values) {
            let truth = func.apply(x);
            let agrees = found == truth || (found - truth).abs() <= 2e-15 * truth.abs() + 1e-307;
            assert!(agrees || found.is_nan() && truth.is_nan(), "{func:?}({x:e}) is {found:e}, not {truth:e}");
        }
    }
}

#[test]
fn threads_do_not_change_a_result() {
    let mut graph = Graph::new();
    let steps: Vec<Step> = (0..200).map(|k| ((k % 12) as u8, [k + 3, 7 * k, 3 * k], k as i64 % 5 + 1)).collect();
    let outputs = build(&mut graph, &steps, false).split_off(200);
    let (kernel, points) = (Kernel::compile(&graph, &outputs, VARIABLES).unwrap(), points(30_001));
    let mut alone = Batch::zeros(outputs.len(), points.len());
    kernel.eval_into(points.data(), alone.data_mut(), points.len());
    assert_eq!(kernel.eval(&points), alone);
}

/// Thirty values are alive at once, so the loop also spills.
#[test]
fn loops_use_the_widest_vectors() {
    let mut graph = Graph::new();
    let variables: Vec<Node> = (0..VARIABLES).map(|index| graph.var(index)).collect();
    let form = |k: usize| graph.combine([(variables[k % 4], ratio(k as i64 + 2, 9)), (Node::ONE, ratio(1, 2))]);
    let forms: Vec<Node> = (0..30).map(form).collect();
    let (product, squares) = (graph.product(forms.clone()), graph.dot(forms.iter().map(|&form| (form, form))));
    let (root, points) = (graph.div(product, squares), points(70));
    let kernel = Kernel::compile(&graph, &[root], VARIABLES).unwrap();
    let values = kernel.eval(&points);
    assert!((0..70).all(|at| is_near(values.data()[at], graph.evaluate(root, &points.point(at)), 1e-10)));
    #[cfg(all(target_arch = "x86_64", unix))]
    assert_eq!(kernel.vector_bytes() > Some(16), is_x86_feature_detected!("avx2"));
}

#[test]
fn the_branch_not_taken_does_no_harm() {
    let mut graph = Graph::new();
    let x = graph.var(0);
    let log = graph.call(Func::Log, x);
    let entropy = graph.mul(x, log);
    let guarded = graph.select(x, entropy, Node::ZERO);
    let outputs = [graph.add(guarded, x), Node::ONE, x];
    let values = Kernel::compile(&graph, &outputs, 1).unwrap().eval(&Batch::new(1, 3, vec![-2.0, 0.0, 1.0]));
    assert_eq!(values.data(), [-2.0, 0.0, 1.0, 1.0, 1.0, 1.0, -2.0, 0.0, 1.0]);
}
