//! The graph lowered to a list of simple instructions, each of which defines one value.
//!
//! The order is depth first, and a sum takes in each term as soon as it is known, so few values are alive at once.

use crate::symbolic::rational::to_f64;
use crate::symbolic::{Expr, Func, Graph, Node};
use rustc_hash::FxHashMap;

/// A sum reads its shared terms by a dot product if it has at least this many.
const SHORTEST_DOT: usize = 5;
const LONGEST_DOT: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// The index of the defining instruction; once scheduled, of the row that holds the value.
    Value(usize),
    Const(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Input(usize),
    Output(usize),
    Add,
    Sub,
    Mul,
    /// a · b + c
    MulAdd,
    /// c − a · b
    NegMulAdd,
    /// b where a > 0, and c elsewhere
    Select,
    Reciprocal,
    Sqrt,
    Call(Func),
    /// The first operand, plus the others with these weights.
    Dot(Vec<f64>),
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Operand>,
}

impl Instruction {
    pub fn values(&self) -> impl Iterator<Item = usize> + '_ {
        self.operands.iter().filter_map(|operand| match *operand {
            Operand::Value(value) => Some(value),
            Operand::Const(_) => None,
        })
    }
}

pub fn lower(graph: &Graph, outputs: &[Node]) -> Vec<Instruction> {
    let mut lowering = Lowering {
        graph,
        tape: Vec::new(),
        users: FxHashMap::default(),
        known: FxHashMap::default(),
        powers: FxHashMap::default(),
    };
    for child in graph.reachable(outputs).into_iter().flat_map(|node| graph.children(node)) {
        *lowering.users.entry(child).or_default() += 1;
    }
    for (index, &output) in outputs.iter().enumerate() {
        let value = lowering.visit(output);
        lowering.emit(Op::Output(index), &[value]);
    }
    fuse_products(&mut lowering.tape);
    lowering.tape
}

struct Lowering<'a> {
    graph: &'a Graph,
    tape: Vec<Instruction>,
    users: FxHashMap<Node, usize>,
    known: FxHashMap<Node, Operand>,
    /// A value to a power, which is given by its bits.
    powers: FxHashMap<(usize, u64), Operand>,
}

/// A node whose children are being lowered.
struct Pending {
    node: Node,
    children: Vec<Node>,
    next: usize,
    /// For a sum: a weight that is taken out, so that each product with it costs one fused operation.
    unit: f64,
    /// For a sum: the total so far, and the terms that wait for a dot product.
    total: Operand,
    dot: Option<Vec<(Operand, f64)>>,
}

impl Lowering<'_> {
    fn emit(&mut self, op: Op, operands: &[Operand]) -> Operand {
        if let Some(constant) = fold(&op, operands) {
            return Operand::Const(constant);
        }
        self.tape.push(Instruction { op, operands: operands.to_vec() });
        Operand::Value(self.tape.len() - 1)
    }

    /// Whether the node will lie in memory anyway.
    fn is_shared(&self, node: Node) -> bool {
        self.users[&node] > 1 || matches!(self.graph.expr(node), Expr::Var(_) | Expr::Call(..))
    }

    fn open(&self, node: Node) -> Pending {
        let (children, total) = (self.graph.children(node), Operand::Const(0.0));
        let mut pending = Pending { node, children, next: 0, unit: 1.0, total, dot: None };
        if let Expr::Sum { constant, terms } = self.graph.expr(node) {
            let mut weights: Vec<f64> =
                terms.iter().filter(|(term, _)| !self.is_shared(*term)).map(|(_, by)| to_f64(by)).collect();
            pending.dot = (terms.len() - weights.len() >= SHORTEST_DOT).then(Vec::new);
            weights.sort_by(f64::total_cmp);
            let commonest = weights.chunk_by(|a, b| a == b).max_by_key(|run| run.len());
            pending.unit =
                commonest.filter(|run| run.len() > 2 && (1e-9..1e9).contains(&run[0].abs())).map_or(1.0, |run| run[0]);
            pending.total = Operand::Const(to_f64(constant) / pending.unit);
        }
        pending
    }

    fn visit(&mut self, root: Node) -> Operand {
        let mut stack = Vec::new();
        if !self.known.contains_key(&root) {
            stack.push(self.open(root));
        }
        while let Some(mut pending) = stack.pop() {
            let Some(&child) = pending.children.get(pending.next) else {
                let value = self.close(&mut pending);
                self.known.insert(pending.node, value);
                continue;
            };
            if !self.known.contains_key(&child) {
                stack.extend([pending, self.open(child)]);
                continue;
            }
            if let Expr::Sum { terms, .. } = self.graph.expr(pending.node) {
                let weight = to_f64(&terms[pending.next].1) / pending.unit;
                self.add_term(&mut pending, child, weight);
            }
            pending.next += 1;
            stack.push(pending);
        }
        self.known[&root]
    }

    fn add_term(&mut self, sum: &mut Pending, term: Node, weight: f64) {
        let value = self.known[&term];
        match &mut sum.dot {
            Some(dot) if self.is_shared(term) && matches!(value, Operand::Value(_)) => {
                dot.push((value, weight));
                if dot.len() == LONGEST_DOT {
                    self.flush_dot(sum);
                }
            }
            _ if sum.total == Operand::Const(0.0) => sum.total = self.multiply(Operand::Const(weight), value),
            _ if weight == -1.0 => sum.total = self.emit(Op::Sub, &[sum.total, value]),
            _ => {
                let scaled = self.multiply(Operand::Const(weight), value);
                sum.total = self.emit(Op::Add, &[sum.total, scaled]);
            }
        }
    }

    fn flush_dot(&mut self, sum: &mut Pending) {
        if let Some(dot) = sum.dot.as_mut().filter(|dot| !dot.is_empty()) {
            let (mut operands, weights): (Vec<_>, Vec<_>) = dot.drain(..).unzip();
            operands.insert(0, sum.total);
            sum.total = self.emit(Op::Dot(weights), &operands);
        }
    }

    fn close(&mut self, pending: &mut Pending) -> Operand {
        match self.graph.expr(pending.node) {
            Expr::Const(number) => Operand::Const(to_f64(number)),
            Expr::Pi => Operand::Const(std::f64::consts::PI),
            Expr::Var(index) => self.emit(Op::Input(*index), &[]),
            Expr::Sum { .. } => {
                self.flush_dot(pending);
                self.multiply(Operand::Const(pending.unit), pending.total)
            }
            Expr::Product(factors) => factors.iter().fold(Operand::Const(1.0), |product, (base, exponent)| {
                let factor = self.power(self.known[base], to_f64(exponent));
                self.multiply(product, factor)
            }),
            Expr::Call(func, argument) => self.emit(Op::Call(*func), &[self.known[argument]]),
            Expr::Select { test, positive, otherwise } => {
                self.emit(Op::Select, &[self.known[test], self.known[positive], self.known[otherwise]])
            }
        }
    }

    fn multiply(&mut self, left: Operand, right: Operand) -> Operand {
        if left == Operand::Const(1.0) { right } else { self.emit(Op::Mul, &[left, right]) }
    }

    /// Powers of one base share their squares, their root and their reciprocal.
    fn power(&mut self, base: Operand, exponent: f64) -> Operand {
        let key = match base {
            _ if exponent == 1.0 => return base,
            Operand::Const(number) => return Operand::Const(number.powf(exponent)),
            Operand::Value(value) => (value, exponent.to_bits()),
        };
        if let Some(&known) = self.powers.get(&key) {
            return known;
        }
        let power = if exponent == -1.0 {
            self.emit(Op::Reciprocal, &[base])
        } else if exponent == 0.5 {
            self.emit(Op::Sqrt, &[base])
        } else if (2.0 * exponent).fract() != 0.0 {
            let log = self.emit(Op::Call(Func::Log), &[base]);
            let scaled = self.multiply(Operand::Const(exponent), log);
            self.emit(Op::Call(Func::Exp), &[scaled])
        } else if exponent < 0.0 {
            let inverse = self.power(base, -1.0);
            self.power(inverse, -exponent)
        } else {
            let part = match exponent % 2.0 {
                0.0 => exponent / 2.0,
                1.0 => 1.0,
                _ => 0.5,
            };
            let factors = [self.power(base, part), self.power(base, exponent - part)];
            self.emit(Op::Mul, &factors)
        };
        self.powers.insert(key, power);
        power
    }
}

/// The value of an instruction on constants.
fn fold(op: &Op, operands: &[Operand]) -> Option<f64> {
    match (op, operands) {
        (Op::Add, [Operand::Const(a), Operand::Const(b)]) => Some(a + b),
        (Op::Sub, [Operand::Const(a), Operand::Const(b)]) => Some(a - b),
        (Op::Mul, [Operand::Const(a), Operand::Const(b)]) => Some(a * b),
        (Op::Call(func), [Operand::Const(a)]) => Some(func.apply(*a)),
        _ => None,
    }
}

/// Moves each product that only one sum reads into that sum. The product stays behind, unread.
fn fuse_products(tape: &mut [Instruction]) {
    let mut readers = vec![0_usize; tape.len()];
    tape.iter().flat_map(Instruction::values).for_each(|value| readers[value] += 1);
    for index in 0..tape.len() {
        let (fused, sides): (Op, &[usize]) = match tape[index].op {
            Op::Add => (Op::MulAdd, &[1, 0]),
            Op::Sub => (Op::NegMulAdd, &[1]),
            _ => continue,
        };
        let operands = &tape[index].operands;
        let merged = sides.iter().find_map(|&side| match operands[side] {
            Operand::Value(value) if readers[value] == 1 && tape[value].op == Op::Mul => {
                Some(vec![tape[value].operands[0], tape[value].operands[1], operands[1 - side]])
            }
            _ => None,
        });
        if let Some(operands) = merged {
            tape[index] = Instruction { op: fused, operands };
        }
    }
}
