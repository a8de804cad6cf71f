//! Solutions of every kind: some written by hand to reach every operation, and one from each method.

use rand::Rng;
use socc::numeric::random::{normal, stream};
use socc::policy::{Axis, Builder, Matrix, Policy, Program, Table};
use socc::solve::Summary;
use socc::symbolic::Func;
use socc::{Batch, Method, Options, Solution};
use std::sync::LazyLock;

pub const HORIZON: f64 = 2.0;

/// The program whose value is `formula`, in `x[1]` to `x[dim]` and `t`.
pub fn program(dim: usize, formula: &str) -> Program {
    let written = socc::parse(&format!("state x[{dim}]\nstate t\nf = {formula}"), &[]).unwrap();
    let mut builder = Builder::new(dim);
    let input = builder.concat(&[builder.state(), builder.time()]);
    let value = builder.formula(&written.graph, &[written.running_cost], input);
    builder.finish(value, None)
}

/// A problem with a policy that no solver made.
pub fn solution(source: &str, finite: Option<Program>, long_run: Option<Program>) -> Solution {
    let (problem, summary) = (socc::parse(source, &[]).unwrap(), Summary { converged: true, ..Summary::default() });
    Solution { summary, tolerance: 1e-4, problem, policy: Policy { finite, long_run }, resume: None }
}

/// What the tables hold. It has period 2 in its last argument.
pub fn tabulated(at: &[f64]) -> f64 {
    let (last, others) = at.split_last().unwrap();
    (0.4 * others.iter().sum::<f64>() + (std::f64::consts::PI * last).sin() / 4.0).cos()
}

/// A table over uneven times and `dim` coordinates, of which the last is an angle.
pub fn grid(dim: usize, order: usize) -> Program {
    let times: Vec<_> = (0..14).map(|node| HORIZON * (node as f64 / 13.0).powf(1.3)).collect();
    let line: Vec<_> = (0..17).map(|node| -2.0 + node as f64 / 4.0).collect();
    let circle: Vec<_> = (0..32).map(|node| -0.5 + node as f64 / 16.0).collect();
    let (mut axes, mut nodes) = (vec![Axis::uneven(times.clone(), order)], vec![times]);
    (1..dim).for_each(|_| axes.push(Axis::even(-2.0, 0.25, line.len(), order)));
    axes.push(Axis::periodic(-0.5, 2.0, circle.len(), order));
    nodes.extend(vec![line; dim - 1].into_iter().chain([circle]));
    let extend = |points: Vec<Vec<f64>>, axis: &Vec<f64>| {
        points.iter().flat_map(|point| axis.iter().map(|&node| [&point[..], &[node]].concat())).collect()
    };
    let values = nodes.iter().fold(vec![vec![]], extend).iter().map(|point| tabulated(point)).collect();
    let mut builder = Builder::new(dim);
    let mut arguments = vec![builder.time()];
    arguments.extend((0..dim).map(|index| builder.gather(builder.state(), &[index])));
    let value = builder.table(Table::new(axes, 1, values), &arguments);
    let outside = builder.shift(builder.state(), -2.0);
    builder.finish(value, Some(outside))
}

/// Dense and sparse layers, a matrix that depends on time, and a mixture.
fn network(dim: usize) -> Program {
    let (mut builder, mut random) = (Builder::new(dim), stream(1, 0));
    let (x, t) = (builder.state(), builder.time());
    let dense = Matrix::from_fn(24, dim, |_, _| normal(&mut random));
    let inner = builder.affine(dense, &[0.3; 24], x);
    let units = builder.apply(Func::Softplus, inner);
    let sparse = Matrix::sparse(9, 24, (0..20).map(|entry| (entry * entry % 8, entry, normal(&mut random))));
    let mixed = builder.linear(sparse, units);
    let gates = builder.apply(Func::Sigmoid, mixed);
    let weights = builder.shift(t, 1.0);
    let logits = builder.div(gates, weights);
    let mixture = builder.logsumexp(logits);
    let entries = (0..dim * dim * 5).map(|_| normal(&mut random)).collect();
    let matrix = builder.table(Table::new(vec![Axis::even(0.0, HORIZON / 4.0, 5, 4)], dim * dim, entries), &[t]);
    let turned = builder.mat_vec(matrix, x);
    let quadratic = builder.dot(x, turned);
    let value = builder.add(mixture, quadratic);
    builder.finish(value, None)
}

fn by_hand() -> Vec<(&'static str, Solution)> {
    let of = |dim: usize, settings: &str, policy: Policy| {
        solution(&format!("state x[{dim}]\n{settings}"), policy.finite, policy.long_run)
    };
    let finite = |program: Program| of(program.dim(), "T = 2", Policy { finite: Some(program), long_run: None });
    let functions = "sum(sin(x) * cos(t) + tan(x / 9) + sinh(x) / cosh(x)^2 + tanh(x) * atan(x) + erf(x) + softplus(x))
        + abs(x[1]) + log(1 + x[2]^2) + exp(-x[3]^10) + (1 + x[1]^2)^1.5 + (2 + sin(x[2]))^-0.3 + mod(x[3], 7) + pi
        + (if x[1] > 0 then x[1]^2.5 else 0) + (if x[2] > 9 then 1 else 0.1)"
        .replace("\n        +", " +");
    let hybrid = Program::phases(vec![(0.0, program(2, "sum(x^4)")), (0.5, grid(2, 6)), (1.2, network(2))]);
    let hybrid = Policy { finite: Some(hybrid), long_run: Some(program(2, "sum(x^4)")) };
    let line = Policy { finite: Some(grid(1, 8)), long_run: Some(program(1, "0")) };
    let blocks = [(hybrid.clone(), vec![vec![4, 0], vec![2, 5]]), (line, vec![vec![1], vec![3], vec![6]])];
    let inverse = Matrix::from_fn(2, 2, |row, column| [[0.5, 0.0], [-0.5, 1.0]][row][column]);
    vec![
        ("formula", finite(program(3, &functions))),
        ("long_sum", finite(program(150, "sum(x^4) * t + prod(1 + x / 99) + mean(x)^2"))),
        ("line", finite(grid(1, 12))),
        ("volume", finite(grid(3, 6))),
        ("network", finite(network(6))),
        ("wide_network", finite(network(90))),
        ("blocks", of(7, "T = 2", Policy::blocks(7, &blocks))),
        ("noise_matrix", of(2, "T = 2\nsigma = [[2, 0], [1, 1]]", hybrid.unwhitened(inverse))),
        ("endless", of(1, "", Policy { finite: None, long_run: Some(program(1, "x[1]^2")) })),
    ]
}

pub static BY_HAND: LazyLock<Vec<(&str, Solution)>> = LazyLock::new(by_hand);

pub static SOLVED: LazyLock<Vec<(&str, Solution)>> = LazyLock::new(|| {
    let wells = "state x\nE = (x^2 - 1)^2 / 2\nf = x^2\ng = x";
    let problems = [
        (
            "exact",
            Method::Exact,
            "state x[2]\nsigma = [[1, 0], [0.5, 2]]\nE = sum(x^2)\nf = x[1]^2\ng = x[1] * x[2] / 9",
        ),
        ("riccati", Method::Exact, "state x[2]\ndrift = [x[2], -x[1]]\nf = sum(x^2)\ng = x[1]"),
        (
            "mixture",
            Method::Exact,
            "state x[4]\nE = sum(x^2) + x[1] * sum(x) / 4\ng = -logsumexp([-sum((x - 1)^2), -sum(x^2)]) / 2",
        ),
        ("grid", Method::Grid, wells),
        ("circle", Method::Grid, "state a period 2 * pi\nE = cos(a)\ng = sin(a)"),
        ("solved_blocks", Method::Auto, "state x[3]\nE = sum(x[1..2]^4) / 4 + x[3]^2\nf = sum(x^2)"),
        ("neural", Method::Neural, wells),
    ];
    let solve = |(name, method, source): (&'static str, Method, &str)| {
        let problem = socc::parse(&format!("{source}\nbeta = 2\nT = {HORIZON}"), &[]).unwrap();
        (name, socc::solve(&problem, &Options { method, tol: 1e-2, ..Options::default() }).unwrap())
    };
    problems.into_iter().map(solve).collect()
});

pub fn all<'a>() -> impl Iterator<Item = &'a (&'static str, Solution)> {
    BY_HAND.iter().chain(SOLVED.iter())
}

/// Times that include both ends, and points of which a few lie far out.
pub fn samples(dim: usize, count: usize) -> (Vec<f64>, Batch) {
    let mut random = stream(2, 0);
    let times = [0.0, HORIZON].into_iter().chain((2..count).map(|_| random.gen_range(0.0..HORIZON))).collect();
    (times, Batch::from_fn(dim, count, |_, point| normal(&mut random) * if point % 10 == 9 { 3.0 } else { 0.7 }))
}
