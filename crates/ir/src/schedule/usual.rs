//! Finds what holds in most rows of a table, so that their code reads few of its words.
//!
//! Inside a grid, the cells of a stencil lie at fixed distances from each other. So one word gives them all, and only
//! the rows at an edge need the rest.

use std::ops::Range;

/// At most one full row in so many may cease to be usual.
const SELDOM: usize = 6;
/// A distance is first tried on so many rows.
const SAMPLES: usize = 15;
/// Words that follow more leaders than this would not stay in registers.
const MOST_LEADERS: usize = 6;

/// In the usual rows, `word` is `leader` plus `distance`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Follower {
    pub(super) word: u32,
    pub(super) leader: u32,
    pub(super) distance: i32,
}

/// The rows of a table, and which of them are still usual.
pub(super) struct Survey<'a> {
    entries: &'a [i32],
    words: usize,
    pub(super) usual: Vec<u32>,
    /// How many of those must stay.
    fewest: usize,
}

impl<'a> Survey<'a> {
    pub(super) fn new(entries: &'a [i32], words: usize, usual: Vec<u32>) -> Self {
        Self { entries, words, fewest: usual.len() - usual.len() / SELDOM, usual }
    }

    fn distance(&self, row: u32, word: u32, leader: u32) -> i32 {
        let row = &self.entries[row as usize * self.words..];
        row[word as usize] - row[leader as usize]
    }

    /// Drops the rows in which a word leaves its usual distance from another, if they are few.
    fn follow(&mut self, word: u32, leader: u32) -> Option<Follower> {
        // The squares keep the samples from falling on the same place in each line of a grid.
        let sample = |index: usize| {
            self.usual[(index * self.usual.len() / SAMPLES + index * index) % self.usual.len()]
        };
        let mut distances: [i32; SAMPLES] =
            std::array::from_fn(|index| self.distance(sample(index), word, leader));
        let distance = *distances.select_nth_unstable(SAMPLES / 2).1;
        (2 * distances.iter().filter(|&&other| other == distance).count() > SAMPLES).then_some(())?;
        let kept = self.usual.iter().copied().filter(|&row| self.distance(row, word, leader) == distance);
        self.usual = Some(Vec::from_iter(kept)).filter(|kept| kept.len() >= self.fewest)?;
        Some(Follower { word, leader, distance })
    }

    /// Those of some words that follow an earlier one.
    pub(super) fn followers(&mut self, words: impl Iterator<Item = u32>) -> Vec<Follower> {
        let mut leaders = Vec::new();
        let mut followers = Vec::new();
        for word in words {
            match leaders.iter().find_map(|&leader| self.follow(word, leader)) {
                Some(follower) => followers.push(follower),
                None if leaders.len() < MOST_LEADERS => leaders.push(word),
                None => {}
            }
        }
        followers
    }
}

/// Whether some constants, which lie `pitch` apart from row to row, are the same in all of these rows.
pub(super) fn are_steady(constants: &[f64], entries: Range<usize>, pitch: usize, rows: &[u32]) -> bool {
    let bits =
        |row: u32| constants[row as usize * pitch..][entries.clone()].iter().map(|entry| entry.to_bits());
    rows.iter().all(|&row| bits(row).eq(bits(rows[0])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_follows_another_at_the_cost_of_the_rows_at_an_edge() {
        let row = |row: i32| [8 * row, if row == 0 { 0 } else { 8 * row - 3 }, 5 * row];
        let entries = Vec::from_iter((0..40).flat_map(row));
        let mut survey = Survey::new(&entries, 3, (0..40).collect());
        assert_eq!(survey.followers(0..3), [Follower { word: 1, leader: 0, distance: -3 }]);
        assert_eq!(survey.usual, Vec::from_iter(1..40));
    }
}
