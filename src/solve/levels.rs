//! The lowest levels of a sum of independent parts.

use crate::numeric::Estimate;

/// The heights of one part's excited levels above its ground level, rising.
pub(super) type Ladder = Vec<Estimate>;

#[derive(Clone, Default)]
pub(super) struct Level {
    /// Above the ground level of the whole.
    pub height: Estimate,
    /// The parts that are not in their ground state, each with its level.
    pub raised: Vec<(usize, usize)>,
}

/// The `count` lowest ways to take one level from each ladder.
pub(super) fn lowest<'a>(ladders: impl Iterator<Item = &'a Ladder>, count: usize) -> Vec<Level> {
    let mut levels = vec![Level::default()];
    for (part, ladder) in ladders.enumerate() {
        let ceiling = if levels.len() < count { f64::INFINITY } else { levels[count - 1].height.estimate };
        for rank in 0..levels.len() {
            // A level that has this many below it by construction cannot be among the lowest.
            for (step, &rise) in ladder.iter().enumerate().take((count / (rank + 1)).saturating_sub(1)) {
                let height = levels[rank].height + rise;
                if height.estimate < ceiling {
                    levels
                        .push(Level { height, raised: [levels[rank].raised.as_slice(), &[(part, step + 1)]].concat() });
                }
            }
        }
        levels.sort_by(|a, b| a.height.estimate.total_cmp(&b.height.estimate));
        levels.truncate(count);
    }
    levels
}
