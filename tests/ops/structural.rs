//! The structural operations on plain ndarrays, against their definitions entry by entry.

use dualtape::{
    Basis, Error, ErrorKind, OneHot, PadMode, basis, diag, diag_part, matrix_diag, matrix_diag_part, padded,
    padded_mode,
};
use fastrand::Rng;
use ndarray::{Array, Array1, ArrayD, Axis, Dimension, IxDyn, Slice, arr0, array};

const MODES: [PadMode; 4] = [PadMode::Reflect, PadMode::Symmetric, PadMode::Edge, PadMode::Wrap];

fn random_shape(rng: &mut Rng, ranks: std::ops::RangeInclusive<usize>) -> Vec<usize> {
    (0..rng.usize(ranks)).map(|_| if rng.u8(..12) == 0 { 0 } else { rng.usize(1..5) }).collect()
}

/// An array whose axes may be permuted, reversed or stepped in memory.
fn random_layout(rng: &mut Rng, shape: &[usize]) -> ArrayD<i32> {
    let mut order: Vec<usize> = (0..shape.len()).collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let steps: Vec<isize> = shape.iter().map(|_| [1, 1, 1, -1, 2, -2][rng.usize(..6)]).collect();
    let mut stored = vec![0; shape.len()];
    (0..shape.len()).for_each(|axis| stored[order[axis]] = shape[axis] * steps[axis].unsigned_abs());
    let mut x = ArrayD::from_shape_simple_fn(stored, || rng.i32(1..1_000_000)).permuted_axes(order);
    x.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[axis.axis.0]));
    x
}

/// Folds a position back into `0..len`, one reflection or period at a time.
fn folded(mut at: isize, len: isize, mode: PadMode) -> isize {
    while !(0..len).contains(&at) {
        at = match mode {
            PadMode::Wrap => at - len * at.signum(),
            PadMode::Symmetric if at < 0 => -1 - at,
            PadMode::Symmetric => 2 * len - 1 - at,
            PadMode::Reflect if len > 1 && at < 0 => -at,
            PadMode::Reflect if len > 1 => 2 * len - 2 - at,
            _ => at.clamp(0, len - 1),
        };
    }
    at
}

fn padded_by_definition(
    x: &ArrayD<i32>,
    widths: &[(isize, isize)],
    mode: Option<PadMode>,
) -> Option<ArrayD<i32>> {
    let axes = || x.shape().iter().zip(widths).map(|(&len, &(before, after))| (len as isize, before, after));
    let shape = axes().map(|(len, before, after)| usize::try_from(len + before + after).ok());
    let shape: Vec<usize> = shape.collect::<Option<_>>()?;
    let kept = |(len, before, after): (isize, isize, isize)| len + before.min(0) + after.min(0);
    if mode.is_some() && axes().zip(&shape).any(|(axis, &len)| kept(axis) <= 0 && len > 0) {
        return None;
    }
    Some(ArrayD::from_shape_fn(shape, |index| {
        let source = axes().zip(index.slice()).map(|(axis @ (_, before, _), &at)| {
            let at = at as isize - before.max(0);
            let at = mode.map_or(at, |mode| folded(at, kept(axis), mode));
            (0..kept(axis)).contains(&at).then(|| (at - before.min(0)) as usize)
        });
        source.collect::<Option<Vec<usize>>>().map_or(-1, |source| x[&source[..]])
    }))
}

#[track_caller]
fn refused<T: std::fmt::Debug>(outcome: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn padding_follows_its_definition_for_any_widths_and_strides() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..600 {
        let shape = random_shape(&mut rng, 0..=3);
        let x = random_layout(&mut rng, &shape);
        let reach = if shape.len() < 3 { 11 } else { 3 };
        let mut pair =
            || if rng.u8(..3) == 0 { (0, 0) } else { (rng.isize(-3..reach), rng.isize(-3..reach)) };
        let widths: Vec<_> = shape.iter().map(|_| pair()).collect();
        assert_eq!(padded(&x, &widths, -1).ok(), padded_by_definition(&x, &widths, None), "{x} {widths:?}");
        let mode = MODES[rng.usize(..4)];
        let want = padded_by_definition(&x, &widths, Some(mode));
        assert_eq!(padded_mode(&x, &widths, mode).ok(), want, "{x} {widths:?} {mode:?}");
    }
}

#[test]
fn widths_beyond_the_axis_continue_as_in_numpy() -> Result<(), Error> {
    let pad = |mode| padded_mode(&array![1, 2, 3], &[(7, 0)], mode);
    assert_eq!(pad(PadMode::Reflect)?, array![2, 3, 2, 1, 2, 3, 2, 1, 2, 3]);
    assert_eq!(pad(PadMode::Symmetric)?, array![1, 1, 2, 3, 3, 2, 1, 1, 2, 3]);
    assert_eq!(pad(PadMode::Wrap)?, array![3, 1, 2, 3, 1, 2, 3, 1, 2, 3]);
    Ok(())
}

#[test]
fn diagonals_follow_their_definitions() -> Result<(), Error> {
    let mut rng = Rng::with_seed(2);
    for _ in 0..150 {
        let shape = random_shape(&mut rng, 0..=2);
        let (rank, doubled) = (shape.len(), shape.repeat(2));
        let x = random_layout(&mut rng, &shape);
        let on_diagonal = |at: IxDyn| {
            let (row, column) = at.slice().split_at(rank);
            if row == column { x[row] } else { 0 }
        };
        assert_eq!(diag(&x)?, ArrayD::from_shape_fn(&doubled[..], on_diagonal));
        let y = random_layout(&mut rng, &doubled);
        assert_eq!(diag_part(&y)?, ArrayD::from_shape_fn(shape, |at| y[&at.slice().repeat(2)[..]]));
    }
    Ok(())
}

#[test]
fn matrix_diagonals_follow_their_definitions() -> Result<(), Error> {
    let mut rng = Rng::with_seed(3);
    for _ in 0..150 {
        let (batch, rows, columns) = (rng.usize(..3), rng.usize(..5), rng.usize(..5));
        let offset = rng.isize(-5..=5);
        let is_on = |row: usize, column: usize| column as isize - row as isize == offset;

        let x = random_layout(&mut rng, &[batch, rows]);
        let side = rows + offset.unsigned_abs();
        let entry = |(b, i, j)| if is_on(i, j) { x[[b, usize::min(i, j)]] } else { 0 };
        assert_eq!(matrix_diag(&x, offset)?, Array::from_shape_fn((batch, side, side), entry).into_dyn());

        let y = random_layout(&mut rng, &[batch, rows, columns]);
        let places: Vec<_> =
            ndarray::indices((rows, columns)).into_iter().filter(|&(i, j)| is_on(i, j)).collect();
        let want = Array::from_shape_fn((batch, places.len()), |(b, k)| y[[b, places[k].0, places[k].1]]);
        assert_eq!(matrix_diag_part(&y, offset)?, want.into_dyn());
    }
    assert_eq!(diag(&array![true])?, array![[true]].into_dyn());
    assert_eq!(matrix_diag_part(&array![[1, 2]], isize::MIN)?.shape(), [0]);
    Ok(())
}

#[test]
fn onehot_follows_its_definition_on_every_axis() -> Result<(), Error> {
    let mut rng = Rng::with_seed(4);
    for _ in 0..200 {
        let shape = random_shape(&mut rng, 0..=3);
        let mut labels = random_layout(&mut rng, &shape);
        labels.mapv_inplace(|label| label % 13 - 6);
        let (depth, axis, wraps) = (rng.usize(..5), rng.usize(..=shape.len()), rng.bool());
        let from_end = if rng.bool() { shape.len() as isize + 1 } else { 0 };
        let encoding = OneHot::new(depth).axis(axis as isize - from_end);
        let encoding = if wraps { encoding.wrap_negative() } else { encoding };

        let got = encoding.encode(&labels, true, false)?;
        assert_eq!(got.shape(), encoding.output_shape(&shape)?);
        assert_eq!(got.len_of(Axis(axis)), depth);
        let moved: Vec<usize> = (0..shape.len()).map(|a| a + usize::from(a >= axis)).collect();
        assert_eq!(encoding.output_axes(shape.len())?, moved);
        for (class, plane) in got.axis_iter(Axis(axis)).enumerate() {
            let class = class as i32;
            assert_eq!(plane, labels.mapv(|label| label == class || wraps && label == class - depth as i32));
        }
    }
    Ok(())
}

#[test]
fn results_of_many_blocks_follow_the_definitions() -> Result<(), Error> {
    let mut rng = Rng::with_seed(5);
    let labels = Array::from_shape_simple_fn((2, 50_001), || rng.i8(-1..5));
    let want = Array::from_shape_fn((2, 3, 50_001), |(i, class, j)| u64::from(labels[[i, j]] == class as i8));
    assert!(OneHot::new(3).axis(1).encode(&labels, 1, 0)? == want.into_dyn());

    let (packed, widths) =
        (ArrayD::from_shape_simple_fn(vec![1500, 3], || rng.i32(1..)), [(700, -1), (2, 4)]);
    for x in [packed.slice_each_axis(|_| Slice::new(0, None, -1)).to_owned(), packed] {
        assert!(padded(&x, &widths, -1).ok() == padded_by_definition(&x, &widths, None));
        let mirrored = padded_by_definition(&x, &widths, Some(PadMode::Reflect));
        assert!(padded_mode(&x, &widths, PadMode::Reflect).ok() == mirrored);
    }

    for (batch, len, offset) in [(300, 3, -4), (300, 5, 2), (2, 40, 130), (2, 40, -130)] {
        let (x, side) = (random_layout(&mut rng, &[batch, len]), len + isize::unsigned_abs(offset));
        let entry = |(b, i, j): (usize, usize, usize)| {
            if j as isize - i as isize == offset { x[[b, i.min(j)]] } else { 0 }
        };
        assert!(matrix_diag(&x, offset)? == Array::from_shape_fn((batch, side, side), entry).into_dyn());
    }
    Ok(())
}

#[test]
fn labels_of_any_width_are_never_truncated() -> Result<(), Error> {
    let encoding = OneHot::new(300).wrap_negative();
    assert_eq!(encoding.encode(&[-128_i8], 1, 0)?[[0, 172]], 1);
    assert_eq!(encoding.encode(&[u64::MAX, 1 << 32], 1, 0)?.sum(), 0);
    assert_eq!(encoding.encode(&[i128::MIN, (1 << 64) + 1, -301], 1, 0)?.sum(), 0);
    Ok(())
}

#[test]
fn the_basis_is_onehot_of_a_range_and_diag_of_ones() -> Result<(), Error> {
    let all = basis(&[2, 3]).stacked::<i32>()?;
    assert_eq!(all.flatten(), OneHot::new(6).encode(&Array1::from_iter(0..6), 1, 0)?.flatten());
    assert_eq!(all.flatten(), diag(&ArrayD::<i32>::ones(vec![2, 3]))?.flatten());
    assert_eq!(all.flatten().to_vec(), Basis::fixed::<i32, 6>().as_flattened());

    let (some, want) = (basis(&[2, 3]).range(1..6), all.slice_axis(Axis(0), (1..6).into()));
    assert_eq!(some.stacked::<i32>()?, want);
    assert_eq!(some.stacked::<f32>()?, want.mapv(|entry| entry as f32));
    assert_eq!(some.stacked_with(true, false)?, want.mapv(|entry| entry == 1));
    assert_eq!(some.iter::<i32>().collect::<Result<Vec<_>, _>>()?, Vec::from_iter(want.outer_iter()));
    let chunks = some.chunks::<i32>(2).collect::<Result<Vec<_>, _>>()?;
    assert_eq!(chunks, Vec::from_iter(want.axis_chunks_iter(Axis(0), 2)));
    assert_eq!(some.seed_axis_last().stacked::<i32>()?, want.permuted_axes(vec![1, 2, 0]));

    assert_eq!(basis(&[]).stacked::<i32>()?, array![1].into_dyn());
    assert_eq!(basis(&[0, 2]).stacked::<i32>()?.shape(), [0, 0, 2]);
    Ok(())
}

#[test]
fn large_results_are_the_same_on_any_number_of_threads() -> Result<(), Error> {
    let x = Array::from_shape_fn((600, 500), |(i, j)| (i * 500 + j) as u64);
    let (line, labels) = (x.flatten(), x.column(1).mapv(|entry| entry % 701));
    let results = || -> Result<_, Error> {
        Ok([
            padded(&x.t(), &[(3, 2), (-1, 4)], 7)?.into_dyn(),
            padded_mode(&x, &[(700, 2), (1, 4)], PadMode::Reflect)?.into_dyn(),
            padded_mode(&line, &[(5, 400_000)], PadMode::Symmetric)?.into_dyn(),
            matrix_diag(&x.row(1), -20)?,
            OneHot::new(700).encode(&labels, 3, 4)?,
            OneHot::new(3).axis(0).encode(&x.mapv(|entry| entry % 4), 3, 4)?,
            OneHot::new(700).axis(0).encode(&labels, 3, 4)?,
        ])
    };
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(results);
    assert!(on(1)? == on(3)?);
    Ok(())
}

#[test]
fn bad_input_is_an_error_that_names_the_operation_and_the_values() {
    use ErrorKind::{InvalidArgument, Limit, Shape};
    let x = array![1.0, 2.0, 3.0];
    refused(padded(&x, &[(1, 1), (1, 1)], 0.0), Shape, &["padded", "[(1, 1), (1, 1)]", "[3]"]);
    refused(padded(&x, &[(-2, -2)], 0.0), InvalidArgument, &["padded", "(-2, -2)", "negative"]);
    refused(padded(&x, &[(isize::MIN, isize::MIN)], 0.0), InvalidArgument, &["padded", "negative"]);
    refused(padded(&x, &[(isize::MAX, isize::MAX)], 0.0), Limit, &["padded", "overflow"]);
    refused(padded(&x, &[(isize::MAX / 2, 0)], 0.0), Limit, &["padded", "budget"]);
    refused(
        padded_mode(&x, &[(-3, 1)], PadMode::Edge),
        InvalidArgument,
        &["padded_mode", "(-3, 1)", "empty"],
    );

    refused(diag(&ArrayD::<u8>::zeros(vec![1; 17])), Limit, &["diag", "34"]);
    refused(diag(&arr0(1.0).broadcast(1 << 20).unwrap()), Limit, &["diag"]);
    refused(diag_part(&x), Shape, &["diag_part", "[3]"]);
    refused(diag_part(&array![[1, 2]]), Shape, &["diag_part", "[1, 2]"]);
    refused(matrix_diag(&arr0(1), 0), Shape, &["matrix_diag", "[]"]);
    refused(matrix_diag(&x, isize::MIN), Limit, &["matrix_diag", "overflows"]);
    refused(matrix_diag_part(&x, 0), Shape, &["matrix_diag_part", "[3]"]);

    refused(OneHot::new(3).axis(2).encode(&[0], 1, 0), InvalidArgument, &["onehot", "axis 2", "rank 2"]);
    refused(OneHot::new(3).axis(-3).output_axes(1), InvalidArgument, &["onehot", "axis -3"]);
    refused(OneHot::new(3).strict().encode(&[0, -1], 1, 0), InvalidArgument, &["label -1", "depth 3"]);
    refused(OneHot::new(3).strict().wrap_negative().encode(&[-3, 3], 1, 0), InvalidArgument, &["label 3"]);
    refused(OneHot::new(usize::MAX).encode(&[0, 1], 1, 0), Limit, &["onehot", "overflows"]);

    refused(basis(&[3]).range(2..4).stacked::<f64>(), InvalidArgument, &["basis", "2..4", "[3]"]);
    refused(basis(&[1 << 20]).stacked::<f64>(), Limit, &["basis"]);
    refused(basis(&[3]).chunks::<f64>(0).next().unwrap(), InvalidArgument, &["basis", "size 0"]);
    refused(basis(&[3]).range(4..4).iter::<f64>().next().unwrap(), InvalidArgument, &["basis", "4..4"]);
}
