//! Writes a terminal cost as a quadratic plus parts that each depend on a few linear forms, or on one distance.
//!
//! The forms of different parts are independent under the regulator's kernel, so each part is an integral by itself.

use faer::{Mat, MatRef, Side};
use rustc_hash::FxHashMap;

use super::mixture::factors;
use super::quadratic::{Quadratic, quadratic_and_rest};
use super::riccati::{Riccati, Span};
use crate::check::Groups;
use crate::solve::blocks::group_by;
use crate::symbolic::{Expr, Func, Graph, Node, rational};

const MOST_DIRECTIONS: usize = 3;
/// The most entries that the atoms may have together.
const MOST_ENTRIES: usize = 30_000_000;
/// A share of a matrix's size that is taken for rounding.
const ROUNDING: f64 = 1e-11;

pub(super) struct Decomposition {
    pub quadratic: Quadratic,
    pub parts: Vec<Part>,
}

pub(super) struct Part {
    /// Rows that multiply x̃ to give z.
    pub forms: Mat<f64>,
    /// Whether `cost` is a function of |z|², and z has the same variance in every direction. If not, it is one of z.
    pub is_radial: bool,
    pub graph: Graph,
    pub cost: Node,
}

/// Terms as formulas of their atoms, which are their largest pieces of degree one or two.
struct Atomised {
    graph: Graph,
    terms: Vec<Node>,
    atoms: Vec<Quadratic>,
}

impl Decomposition {
    pub fn of(graph: &mut Graph, cost: Node, dim: usize, riccati: &mut Riccati) -> Option<Self> {
        let (low, high) = quadratic_and_rest(graph, cost);
        let quadratic = Quadratic::of(graph, low, dim)?;
        // The hump of a double well may be a reward that has no bound by itself, so it stays with its walls if it can.
        let together = (!quadratic.is_convex()).then(|| {
            let none = Quadratic(Mat::zeros(dim + 1, dim + 1));
            Self::with(none, Atomised::of(graph, &[high.as_slice(), &[low]].concat(), dim)?, riccati)
        });
        together.flatten().or_else(|| Self::with(quadratic, Atomised::of(graph, &high, dim)?, riccati))
    }

    fn with(quadratic: Quadratic, rest: Atomised, riccati: &mut Riccati) -> Option<Self> {
        let dim = quadratic.dim();
        // The covariances of some forms over spans of very different lengths.
        let mut spreads = |forms: Mat<f64>| {
            let terminal = Span::terminal(quadratic.clone(), forms);
            (0..8).map(|step| Some(riccati.leap(&terminal, 3 * step).ok()?.spread)).collect::<Option<Vec<_>>>()
        };
        let bases: Vec<Mat<f64>> = rest.atoms.iter().map(directions).collect::<Option<_>>()?;
        let owners: Vec<usize> = bases.iter().enumerate().flat_map(|(atom, basis)| vec![atom; basis.nrows()]).collect();
        (owners.len() <= 4 * dim + 64).then_some(())?;
        let mut sets = Groups::new(bases.len());
        for spread in spreads(stacked(bases.iter(), dim))? {
            for (i, j) in (0..owners.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
                if spread[(i, j)].abs() > ROUNDING * (spread[(i, i)] * spread[(j, j)]).sqrt() {
                    sets.join(owners[i], owners[j]);
                }
            }
        }
        let joined = |&term: &Node| rest.graph.variables(term).into_iter().reduce(|a, b| sets.join(a, b));
        let members: Vec<usize> = rest.terms.iter().map(joined).collect::<Option<_>>()?;
        let part = |group: Vec<usize>| {
            let roots: Vec<Node> = group.iter().map(|&term| rest.terms[term]).collect();
            let mut used: Vec<usize> = roots.iter().flat_map(|&root| rest.graph.variables(root)).collect();
            used.sort_unstable();
            used.dedup();
            let forms = row_basis(stacked(used.iter().map(|&atom| &bases[atom]), dim).as_ref())?;
            let atoms: Vec<&Quadratic> = used.iter().map(|&atom| &rest.atoms[atom]).collect();
            let radial = (forms.nrows() > 2).then(|| radial(&atoms)).flatten();
            let radial = radial.filter(|(forms, _)| spreads(forms.clone()).is_some_and(|all| all.iter().all(is_round)));
            let is_radial = radial.is_some();
            let (forms, atoms) =
                radial.or_else(|| (1..=MOST_DIRECTIONS).contains(&forms.nrows()).then(|| along(forms, &atoms)))?;
            let mut graph = Graph::new();
            let variables: Vec<Node> = (0..atoms[0].dim()).map(|index| graph.var(index)).collect();
            let nodes: Vec<Node> = atoms.iter().map(|atom| atom.to_node(&mut graph, &variables)).collect();
            let terms = graph.import(&rest.graph, &roots, |atom| nodes[used.partition_point(|&other| other < atom)]);
            let cost = graph.sum(terms);
            (!(is_radial && may_jump(&mut graph, cost))).then_some(Part { forms, is_radial, graph, cost })
        };
        let groups = group_by(members.iter().map(|&atom| sets.find(atom)));
        let parts = groups.into_iter().map(part).collect::<Option<_>>()?;
        Some(Self { quadratic, parts })
    }
}

impl Atomised {
    fn of(graph: &mut Graph, terms: &[Node], dim: usize) -> Option<Self> {
        let (degrees, mut own, mut atoms) = (graph.degrees(terms), Graph::new(), Vec::new());
        let mut copies: FxHashMap<Node, Node> = FxHashMap::default();
        let mut adopt = |graph: &Graph, own: &mut Graph, copies: &mut FxHashMap<Node, Node>, node: Node| {
            *copies.entry(node).or_insert_with(|| match graph.value(node) {
                Some(_) => own.import(graph, &[node], |_| Node::ZERO)[0],
                None => {
                    atoms.push(node);
                    own.var(atoms.len() - 1)
                }
            })
        };
        for node in graph.reachable(terms).into_iter().filter(|node| degrees[node] > 2) {
            let copy = if let Expr::Sum { constant, terms } = &*graph.shared(node) {
                let (low, high): (Vec<_>, Vec<_>) = terms.iter().cloned().partition(|(term, _)| degrees[term] <= 2);
                let low = graph.combine(low.into_iter().chain([(Node::ONE, constant.clone())]));
                let high = own.combine(high.into_iter().map(|(term, weight)| (copies[&term], weight)));
                let low = adopt(graph, &mut own, &mut copies, low);
                own.add(low, high)
            } else {
                graph.children(node).into_iter().for_each(|child| _ = adopt(graph, &mut own, &mut copies, child));
                own.rebuild(graph, node, |child| copies[&child])
            };
            copies.insert(node, copy);
        }
        let terms = terms.iter().map(|&term| adopt(graph, &mut own, &mut copies, term)).collect();
        (atoms.len() * dim * dim <= MOST_ENTRIES).then_some(())?;
        let atoms = atoms.into_iter().map(|atom| Quadratic::of(graph, atom, dim)).collect::<Option<_>>()?;
        Some(Self { graph: own, terms, atoms })
    }
}

/// Orthonormal forms that determine `atom`.
fn directions(atom: &Quadratic) -> Option<Mat<f64>> {
    let dim = atom.dim();
    let rows: Vec<usize> = (0..=dim).filter(|&row| atom.0.get(row, ..dim).norm_max() > 0.0).collect();
    row_basis(Mat::from_fn(rows.len(), dim + 1, |i, j| if j < dim { atom.0[(rows[i], j)] } else { 0.0 }).as_ref())
}

fn row_basis(rows: MatRef<'_, f64>) -> Option<Mat<f64>> {
    let svd = (rows.nrows() > 0).then(|| rows.thin_svd().ok())??;
    let sizes = svd.S().column_vector();
    let rank = sizes.iter().filter(|&&size| size > ROUNDING * sizes[0]).count();
    Some(svd.V().get(.., ..rank).transpose().to_owned())
}

fn stacked<'a>(blocks: impl Iterator<Item = &'a Mat<f64>>, dim: usize) -> Mat<f64> {
    let rows: Vec<_> = blocks.flat_map(|block| block.row_iter()).collect();
    Mat::from_fn(rows.len(), dim + 1, |i, j| rows[i][j])
}

pub(super) fn all_forms(parts: &[Part], dim: usize) -> Mat<f64> {
    stacked(parts.iter().map(|part| &part.forms), dim)
}

/// The atoms as functions of the orthonormal `forms`.
fn along(forms: Mat<f64>, atoms: &[&Quadratic]) -> (Mat<f64>, Vec<Quadratic>) {
    let (count, dim) = (forms.nrows(), forms.ncols() - 1);
    let turn = Mat::from_fn(count + 1, dim + 1, |i, j| if i < count { forms[(i, j)] } else { f64::from(j == dim) });
    (forms, atoms.iter().map(|atom| Quadratic(&turn * &atom.0 * turn.transpose())).collect())
}

/// Forms z for which every atom is `a |z|² + b`, and each atom as that function of |z|².
fn radial(atoms: &[&Quadratic]) -> Option<(Mat<f64>, Vec<Quadratic>)> {
    let (first, dim) = (atoms[0], atoms[0].dim());
    let eigen = first.hessian().self_adjoint_eigen(Side::Lower).ok()?;
    let (values, slopes) = (eigen.S().column_vector(), eigen.U().transpose() * first.slope());
    let kept: Vec<usize> = (0..dim).filter(|&axis| values[axis].abs() > ROUNDING * values.norm_max()).collect();
    let entry = |axis: usize, j: usize| if j < dim { eigen.U()[(j, axis)] } else { slopes[axis] / values[axis] };
    let scale = |axis: usize| (values[axis].abs() / values.norm_max()).sqrt();
    let forms = Mat::from_fn(kept.len(), dim + 1, |i, j| scale(kept[i]) * entry(kept[i], j));
    let square = forms.transpose() * &forms * 2.0;
    let of_square = |atom: &&Quadratic| {
        let factor =
            atom.hessian().diagonal().column_vector().sum() / square.get(..dim, ..dim).diagonal().column_vector().sum();
        let rest = &atom.0 - &square * factor;
        let fits = rest.get(..dim, ..).norm_max() <= ROUNDING * atom.0.get(..dim, ..).norm_max();
        (fits && factor.is_finite()).then(|| Quadratic(faer::mat![[0.0, factor], [factor, rest[(dim, dim)]]]))
    };
    (kept.len() > 1).then_some(())?;
    Some((forms, atoms.iter().map(of_square).collect::<Option<_>>()?))
}

fn is_round(spread: &Mat<f64>) -> bool {
    let round = Mat::<f64>::identity(spread.nrows(), spread.nrows()) * spread[(0, 0)];
    (spread - round).norm_max() <= ROUNDING * spread[(0, 0)]
}

/// For a function of |z|², false only if the branches of every choice meet where it switches. A radial rule takes the
/// control from the slopes at its nodes, and those say nothing of a jump.
fn may_jump(graph: &mut Graph, root: Node) -> bool {
    let points = [[0.371], [1.913], [7.507]];
    graph.reachable(&[root]).into_iter().any(|node| match *graph.expr(node) {
        Expr::Call(Func::Floor, _) => true,
        // As in x / abs(x).
        Expr::Product(ref powers) => powers
            .iter()
            .any(|(base, power)| rational::is_negative(power) && matches!(graph.expr(*base), Expr::Call(Func::Abs, _))),
        Expr::Select { test, positive, otherwise } => {
            let step = graph.sub(positive, otherwise);
            let is_multiple = |graph: &Graph, base: Node| {
                let ratios: Vec<f64> =
                    points.iter().map(|at| graph.evaluate(base, at) / graph.evaluate(test, at)).collect();
                ratios.iter().all(|ratio| (ratio - ratios[0]).abs() <= 1e-9 * ratios[0].abs())
            };
            let (_, powers) = factors(graph, step);
            !powers.iter().any(|(base, power)| !rational::is_negative(power) && is_multiple(graph, *base))
        }
        _ => false,
    })
}
