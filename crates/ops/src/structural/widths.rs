//! What `(before, after)` does to each axis, for both kinds of padding.

use dualtape_core::limits::entry_count;
use dualtape_core::{Error, ErrorKind};

use super::PadMode;
use crate::kernel::{AxisMap, AxisMaps, identities, lengths};

pub(super) type Widths = smallvec::SmallVec<[(isize, isize); 4]>;

/// The map of each axis of `shape`. The first `lead` axes have no widths. Without a `mode`, gaps are left.
pub(super) fn padding_maps(
    operation: &str,
    shape: &[usize],
    lead: usize,
    widths: &[(isize, isize)],
    mode: Option<PadMode>,
) -> Result<AxisMaps, Error> {
    let refuse = |kind, cause: &str| {
        Error::new(kind, operation, format!("widths {widths:?} on shape {:?} {cause}", &shape[lead..]))
    };
    if lead + widths.len() != shape.len() {
        return Err(refuse(ErrorKind::Shape, "are not one pair for each axis"));
    }
    let mut maps = identities(&shape[..lead]);
    for (axis, (&source_len, &(before, after))) in shape[lead..].iter().zip(widths).enumerate() {
        let len = match source_len as i128 + before as i128 + after as i128 {
            ..0 => {
                return Err(refuse(
                    ErrorKind::InvalidArgument,
                    &format!("give axis {axis} a negative length"),
                ));
            }
            len if len > isize::MAX as i128 => return Err(refuse(ErrorKind::Limit, "overflow the size")),
            len => len as usize,
        };
        let kept = before.min(0).unsigned_abs()..source_len.saturating_sub(after.min(0).unsigned_abs());
        let before = before.max(0).unsigned_abs();
        maps.push(match (mode, kept.len()) {
            (_, count) if count == len => AxisMap::steps(kept.start, 1, len),
            (None, _) => AxisMap::framed(kept, before, len, false),
            (Some(_), 0) => {
                let cause = format!("leave axis {axis} empty, with nothing to extend it by");
                return Err(refuse(ErrorKind::InvalidArgument, &cause));
            }
            (Some(PadMode::Edge), _) | (_, 1) => AxisMap::framed(kept, before, len, true),
            (Some(PadMode::Wrap), count) => AxisMap::periodic(kept, before, len, count),
            (Some(PadMode::Symmetric), count) => AxisMap::periodic(kept, before, len, 2 * count),
            (Some(PadMode::Reflect), count) => AxisMap::periodic(kept, before, len, 2 * count - 2),
        });
    }
    entry_count(operation, &lengths(&maps))?;
    Ok(maps)
}

/// The shape that `maps` give, in the caller's dimension type.
pub(super) fn dimension<D: ndarray::Dimension>(maps: &[AxisMap]) -> D {
    let mut shape = D::zeros(maps.len());
    maps.iter().enumerate().for_each(|(axis, map)| shape[axis] = map.len);
    shape
}
