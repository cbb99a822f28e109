use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;

fn pattern_of(nrows: usize, ncols: usize, row: impl FnMut(usize) -> Vec<usize>) -> SparsityPattern {
    let mut pattern = SparsityPattern::with_room(nrows, ncols).unwrap();
    for cols in (0..nrows).map(row) {
        pattern.push_row(BTreeSet::from_iter(cols).into_iter()).unwrap();
    }
    pattern
}

/// The five-point stencil on a square grid whose cells are numbered by `label`.
fn stencil(side: usize, label: &[usize]) -> SparsityPattern {
    let mut rows = vec![Vec::new(); side * side];
    for (i, j) in (0..side).flat_map(|i| (0..side).map(move |j| (i, j))) {
        let around = [(i, j), (i + 1, j), (i, j + 1), (i.wrapping_sub(1), j), (i, j.wrapping_sub(1))];
        let inside = around.into_iter().filter(|&(i, j)| i < side && j < side);
        rows[label[i * side + j]] = inside.map(|(i, j)| label[i * side + j]).collect();
    }
    pattern_of(side * side, side * side, |row| rows[row].clone())
}

fn arrowhead(n: usize, hub: usize) -> SparsityPattern {
    pattern_of(n, n, |row| if row == hub { (0..n).collect() } else { vec![hub, row] })
}

/// Multiplies a matrix of distinct integers by the seeds, and checks that every read finds its entry.
fn colors_that_recover(pattern: &SparsityPattern, symmetric: bool) -> usize {
    let coloring = if symmetric { Coloring::hessian(pattern) } else { Coloring::jacobian(pattern) }.unwrap();
    let size = pattern.nrows().max(pattern.ncols());
    let value = |row: usize, col: usize| {
        let (row, col) = if symmetric { (row.min(col), row.max(col)) } else { (row, col) };
        1 + (row * size + col) as u64
    };
    let ((forward, column_colors), (_, row_colors)) = (coloring.forward(), coloring.reverse());
    let mut products = vec![vec![0; size]; coloring.colors()];
    for (row, col) in pattern.entries() {
        if column_colors[col] != UNSEEDED {
            products[column_colors[col] as usize][row] += value(row, col);
        }
        if row_colors[row] != UNSEEDED {
            products[forward + row_colors[row] as usize][col] += value(row, col);
        }
    }
    assert_eq!(coloring.reads().len(), pattern.nnz());
    for ((row, col), read) in pattern.entries().zip(coloring.reads()) {
        assert_eq!(products[read.color as usize][read.index as usize], value(row, col), "({row}, {col})");
    }
    coloring.colors()
}

#[test]
fn a_stencil_takes_few_colors_however_it_is_numbered() {
    let mut rng = Rng::with_seed(1);
    for side in [3, 10, 31, 60] {
        let mut label: Vec<usize> = (0..side * side).collect();
        assert!(colors_that_recover(&stencil(side, &label), false) <= 7);
        assert!(colors_that_recover(&stencil(side, &label), true) <= 6);
        rng.shuffle(&mut label);
        assert!(colors_that_recover(&stencil(side, &label), false) <= 7);
    }
}

#[test]
fn an_arrowhead_takes_three_colors_or_two_if_symmetric() {
    for (n, hub) in [(3, 0), (5, 2), (70, 69), (100_000, 0)] {
        assert_eq!(colors_that_recover(&arrowhead(n, hub), false), 3);
        assert_eq!(colors_that_recover(&arrowhead(n, hub), true), 2);
    }
}

#[test]
fn separate_arrowheads_share_their_colors() {
    let hub = |row: usize| row / 200 * 200;
    let blocks = pattern_of(4000, 4000, |row| {
        if row == hub(row) { (row..row + 200).collect() } else { vec![hub(row), row] }
    });
    assert_eq!(colors_that_recover(&blocks, false), 3);
    assert_eq!(colors_that_recover(&blocks, true), 2);
}

#[test]
fn a_dense_matrix_takes_its_shorter_side() {
    assert_eq!(colors_that_recover(&pattern_of(150, 200, |_| (0..200).collect()), false), 150);
    assert_eq!(colors_that_recover(&pattern_of(200, 150, |_| (0..150).collect()), false), 150);
    assert_eq!(colors_that_recover(&pattern_of(150, 150, |_| (0..150).collect()), true), 150);
}

#[test]
fn random_patterns_are_recovered() {
    let mut rng = Rng::with_seed(2);
    for case in 0..400 {
        let size = if case % 40 == 0 { 300 } else { 30 };
        let nrows = rng.usize(0..size);
        let ncols = if case % 2 == 0 { nrows } else { rng.usize(0..size) };
        let (density, dense_col) = (rng.f64().powi(2) * 0.3, rng.usize(0..2 * size));
        let pattern = pattern_of(nrows, ncols, |_| {
            let density = if rng.usize(0..size) == 0 { 0.9 } else { density };
            (0..ncols).filter(|&col| col == dense_col || rng.f64() < density).collect()
        });
        assert!(colors_that_recover(&pattern, false) <= nrows.min(ncols));
        if nrows == ncols {
            assert!(colors_that_recover(&pattern.symmetrized().unwrap(), true) <= nrows);
        }
    }
}

#[test]
fn searching_equals_carrying_sets_forward() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..40 {
        let (inputs, window) = (rng.usize(1..200), rng.usize(2..60));
        let mut graph = Graph::new(inputs).unwrap();
        let mut values = vec![(Origin::CONSTANT, BTreeSet::new())];
        for _ in 0..400 {
            let input = rng.usize(0..inputs);
            values.push((graph.input(input), BTreeSet::from([input])));
            let recent = &values[values.len().saturating_sub(window)..];
            let operands: Vec<_> =
                (0..rng.usize(0..7)).map(|_| &recent[rng.usize(0..recent.len())]).collect();
            let set = operands.iter().flat_map(|operand| &operand.1).copied().collect();
            values.push((graph.join(operands.iter().map(|operand| operand.0)).unwrap(), set));
        }
        rng.shuffle(&mut values);
        let outputs: Vec<Origin> = values.iter().map(|value| value.0).collect();
        let want = pattern_of(values.len(), inputs, |row| values[row].1.iter().copied().collect());
        assert_eq!(graph.pattern(&outputs).unwrap(), want);
    }
}

/// Quadratic work on either of these would take hours.
#[test]
fn long_chains_are_searched_in_linear_time() {
    let n = 200_000;
    let mut graph = Graph::new(n).unwrap();
    let (mut sum, mut state) = (Origin::CONSTANT, [graph.input(0), graph.input(1)]);
    let mut outputs = Vec::new();
    for index in 0..n {
        sum = graph.join([sum, graph.input(index)]).unwrap();
        state = [graph.join(state).unwrap(), graph.join([state[1], state[0]]).unwrap()];
        outputs.push(graph.join([state[0], graph.input(index)]).unwrap());
    }
    outputs.push(sum);
    let want = pattern_of(n + 1, n, |row| if row == n { (0..n).collect() } else { vec![0, 1, row] });
    assert!(graph.pattern(&outputs).unwrap() == want);
}

#[test]
fn the_picture_shrinks_to_fit() {
    assert_eq!(arrowhead(3, 0).to_string(), "3 x 3, 7 entries\n***\n**.\n*.*");
    let picture = arrowhead(640, 0).to_string();
    assert_eq!(picture.lines().next(), Some("640 x 640, 1918 entries (10 x 10 to a character)"));
    assert_eq!(picture.lines().last(), Some(format!("*{}*", ".".repeat(62)).as_str()));
}

#[cfg(any(feature = "faer-0_24", feature = "sprs-0_11"))]
fn numbered_matrix() -> SparseMatrix {
    let pattern = pattern_of(2, 3, |row| if row == 0 { vec![2] } else { vec![0, 1] });
    SparseMatrix::from_parts(pattern.into(), vec![5.0, 3.0, 2.0], 2)
}

#[test]
#[cfg(feature = "faer-0_24")]
fn a_matrix_converts_to_faer() {
    let matrix = faer_0_24::sparse::SparseRowMat::from(numbered_matrix());
    assert_eq!(matrix.to_dense(), faer_0_24::mat![[0.0, 0.0, 5.0], [3.0, 2.0, 0.0]]);
}

#[test]
#[cfg(feature = "sprs-0_11")]
fn a_matrix_converts_to_sprs() {
    let matrix = sprs_0_11::CsMat::from(numbered_matrix());
    let entries: Vec<_> = matrix.iter().map(|(&value, place)| (place, value)).collect();
    assert_eq!((matrix.shape(), entries), ((2, 3), vec![((0, 2), 5.0), ((1, 0), 3.0), ((1, 1), 2.0)]));
}
