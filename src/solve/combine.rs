//! Joins the solutions of independent blocks. Values, costs and their errors add; the gap is the least of the gaps.

use super::average::{BUDGET, mean_value};
use super::blocks::{Block, Split, group_by};
use super::{Method, Outcome, Summary};
use crate::diagnostic::{Error, counted};
use crate::model::Problem;
use crate::numeric::{Batch, Estimate};
use crate::policy::{Builder, Policy, Program, Time};

/// `outcomes` has one entry for each kind of block.
pub(super) fn join(problem: &Problem, split: &Split, outcomes: Vec<Outcome>) -> Result<Outcome, Error> {
    let parts = || split.blocks.iter().zip(&outcomes);
    let summaries = || outcomes.iter().map(|outcome| &outcome.summary);
    // Copies share one solution, so their errors have one sign and add in full.
    let total = |pick: fn(&Summary) -> Option<Estimate>| {
        let add =
            |sum, (block, part): (&Block, &Outcome)| Some(sum + pick(&part.summary)?.scaled(block.copies.len() as f64));
        parts().try_fold(Estimate::default(), add)
    };
    let lambda0 = total(|summary| summary.lambda0).map(|sum| sum + rounded(problem.eigenvalue(split.running_cost)));
    let gaps: Option<Vec<Estimate>> = summaries().map(|part| Some(rise(part.lambda0?, part.lambda1?))).collect();
    let gap = gaps.and_then(|gaps| gaps.into_iter().min_by(|a, b| a.estimate.total_cmp(&b.estimate)));
    let mut cost = problem.horizon.map(|horizon| rounded(split.running_cost * horizon) + rounded(split.terminal_cost));
    for (block, outcome) in parts() {
        cost = cost.zip(cost_of_copies(block, outcome)?).map(|(sum, part)| sum + part);
    }
    let mut history: Vec<_> = summaries().flat_map(|part| part.history.clone()).collect();
    history.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let notes: Vec<&String> = summaries().flat_map(|part| &part.notes).collect();
    let summary = Summary {
        method: summaries().map(|part| part.method).max().unwrap_or_default(),
        why: why(split, summaries().map(|part| (part.method, part.why.as_str()))),
        loss: summaries().find_map(|part| part.loss),
        correction: summaries().find_map(|part| part.correction),
        converged: summaries().all(|part| part.converged),
        lambda0,
        lambda1: lambda0.zip(gap).map(|(lambda0, gap)| lambda0 + gap),
        cost,
        excess_cost: total(|summary| Some(summary.excess_cost)).unwrap_or_default(),
        // A ratio of two sums is at most the largest ratio of their terms.
        relative_error: summaries().map(|part| part.relative_error).max_by(f64::total_cmp).unwrap_or_default(),
        t_cut: summaries().try_fold(f64::INFINITY, |least, part| Some(least.min(part.t_cut?))),
        notes: group_by(notes.iter()).iter().map(|same| notes[same[0]].clone()).collect(),
        history,
        error_over_time: error_over_time(split, &outcomes),
    };
    let resume = outcomes.iter().find_map(|outcome| outcome.resume.clone());
    let placed = outcomes.into_iter().zip(&split.blocks).map(|(outcome, block)| (outcome.policy, block.copies.clone()));
    let mut policy = Policy::blocks(problem.dim(), &placed.collect::<Vec<_>>());
    if let Some(horizon) = problem.horizon.filter(|_| [split.running_cost, split.terminal_cost] != [0.0; 2]) {
        policy.finite = policy.finite.map(|program| with_constants(&program, split, horizon));
    }
    Ok(Outcome { policy, summary, resume })
}

pub(super) fn rounded(number: f64) -> Estimate {
    Estimate::new(number, f64::EPSILON * number.abs())
}

/// What turns a sum that holds `ground` into one that holds `level` instead.
pub(super) fn rise(ground: Estimate, level: Estimate) -> Estimate {
    Estimate::new(level.estimate - ground.estimate, (level.error - ground.error).max(0.0))
}

/// Says how the problem splits, given the method of each kind of block and the reason for it.
pub(super) fn why<'a>(split: &Split, choices: impl Iterator<Item = (Method, &'a str)>) -> String {
    const MOST_REASONS: usize = 4;
    let choices: Vec<_> = choices.map(|(method, why)| (method.to_string(), why)).collect();
    let alike = group_by(choices.iter());
    let reason = |kinds: &Vec<usize>| {
        let copies: usize = kinds.iter().map(|&kind| split.blocks[kind].copies.len()).sum();
        let ((method, why), name) = (&choices[kinds[0]], split.blocks[kinds[0]].name());
        let others = if copies > 1 { format!(" and {} more", copies - 1) } else { String::new() };
        if alike.len() == 1 { format!("in each, {why}") } else { format!("{method} for ({name}){others}, as {why}") }
    };
    let more = (alike.len() > MOST_REASONS).then(|| "and so on".to_owned());
    let reasons: Vec<String> = alike.iter().take(MOST_REASONS).map(reason).chain(more).collect();
    format!("{} independent blocks of {}; {}", split.copies(), counted(choices.len(), "kind"), reasons.join("; "))
}

/// The least cost of all copies of a block, each from its own start.
fn cost_of_copies(block: &Block, Outcome { policy, summary, .. }: &Outcome) -> Result<Option<Estimate>, Error> {
    let (Some(cost), Some(program)) = (summary.cost, &policy.finite) else { return Ok(None) };
    let copies = block.copies.len();
    if block.has_one_start() {
        return Ok(Some(cost.scaled(copies as f64)));
    }
    let (random, fixed): (Vec<_>, Vec<_>) = block.starts.iter().partition(|start| start.is_random());
    let points = Batch::from_points(program.dim(), &fixed.iter().map(|start| &start.mean).collect::<Vec<_>>());
    let values = program.eval(Time::Shared(0.0), &points)?.value;
    let mut total = values.into_iter().fold(Estimate::default(), |sum, value| sum + rounded(value));
    for start in &random {
        total = total + mean_value(program, start, BUDGET / random.len())?;
    }
    // The excess cost is ½β times the variance of what the value misses along a path, so its root is the size of the
    // miss from one start to another. A learned value also has a mean miss, which the block's cost has measured.
    let mut miss =
        Estimate::new(0.0, cost.error + (2.0 * summary.excess_cost.estimate.abs() / block.problem.beta).sqrt());
    if summary.method == Method::Neural {
        miss = miss + mean_value(program, &block.problem.start, BUDGET / 8)?.scaled(-1.0) + rounded(cost.estimate);
    }
    Ok(Some(total + miss.scaled(copies as f64)))
}

/// The sum of the blocks' curves, at the times of the finest.
fn error_over_time(split: &Split, outcomes: &[Outcome]) -> Vec<(f64, f64)> {
    let curves = || outcomes.iter().map(|outcome| &outcome.summary.error_over_time);
    let at = |curve: &[(f64, f64)], time: f64| {
        let nearest = curve.iter().min_by(|a, b| (a.0 - time).abs().total_cmp(&(b.0 - time).abs()));
        nearest.map_or(0.0, |(_, error)| *error)
    };
    let sum =
        |time| curves().zip(&split.blocks).map(|(curve, block)| at(curve, time) * block.copies.len() as f64).sum();
    curves().max_by_key(|curve| curve.len()).into_iter().flatten().map(|&(time, _)| (time, sum(time))).collect()
}

/// Adds the constant terms of f and g to a value.
fn with_constants(program: &Program, split: &Split, horizon: f64) -> Program {
    let mut builder = Builder::new(program.dim());
    let called = builder.call(program, builder.state());
    let spent = builder.scale(builder.time(), split.running_cost);
    let value = builder.sub(called.value, spent);
    let value = builder.shift(value, split.running_cost * horizon + split.terminal_cost);
    builder.finish(value, Some(called.outside))
}
