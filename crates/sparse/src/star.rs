//! Star colouring: a symmetric matrix needs only one of each pair of mirrored entries to be readable.

use dualtape_core::{Error, limits};

use super::greedy::{Colors, PALETTE_SIZE, Palette, best_split, color_columns};
use super::{Coloring, OPERATION, Read, SparsityPattern, UNSEEDED};

impl Coloring {
    /// Colours the columns of a symmetric pattern. Mirrored entries are read from the same place.
    ///
    /// Star colouring looks at neighbours of neighbours, which takes quadratic time around a dense column.
    /// So these hubs get colours of their own, under which each of their entries is read directly.
    pub fn hessian(pattern: &SparsityPattern) -> Result<Self, Error> {
        let longest_short = best_split(pattern, PALETTE_SIZE)?.longest_short;
        match with_hubs(pattern, longest_short)? {
            Some(coloring) => Ok(coloring),
            None => Ok(with_hubs(pattern, 0)?.expect("hubs alone need no star colours")),
        }
    }
}

/// `None` if the columns of at most `longest_short` entries need more than one palette.
fn with_hubs(pattern: &SparsityPattern, longest_short: usize) -> Result<Option<Coloring>, Error> {
    let is_hub = |col: usize| pattern.row(col).len() > longest_short;
    let rest = pattern.filtered(|row, col| !is_hub(row) && !is_hub(col))?;
    let Some((mut columns, repeated)) = star(&rest)? else { return Ok(None) };

    let hub_rows = pattern.filtered(|row, _| is_hub(row))?;
    let hubs = color_columns(&hub_rows.transposed()?, &hub_rows)?;
    let first_hub_color = columns.count;
    for (hub, &color) in hubs.of.iter().enumerate().filter(|&(_, &color)| color != UNSEEDED) {
        columns.assign(hub, first_hub_color + color as usize);
    }

    let mut reads = limits::with_capacity(OPERATION, pattern.nnz())?;
    pattern.entries().for_each(|(row, col)| {
        let (low, high) = (row.min(col), row.max(col));
        let alone = is_hub(high) || !is_hub(low) && repeated[low] & (1 << columns.of[high]) == 0;
        let (seeded, index) = if alone { (high, low) } else { (low, high) };
        reads.push(Read { color: columns.of[seeded], index: index as u32 });
    });
    Ok(Some(Coloring { columns, rows: Colors::unseeded(pattern.nrows())?, reads }))
}

/// Colours the vertices so that neighbours differ and no path of four has only two colours.
/// Also gives, for each vertex, the colours that several of its neighbours have.
fn star(graph: &SparsityPattern) -> Result<Option<(Colors, Vec<Palette>)>, Error> {
    let mut colors = Colors::unseeded(graph.nrows())?;
    let mut adjacent = limits::zeroed::<Palette>(OPERATION, graph.nrows())?;
    let mut repeated = limits::zeroed::<Palette>(OPERATION, graph.nrows())?;
    for (vertex, neighbors) in graph.rows().enumerate().filter(|(_, neighbors)| !neighbors.is_empty()) {
        // Vertices are coloured in order and rows are sorted, so the coloured neighbours come first.
        let colored = |of: usize| graph.row(of).iter().copied().take_while(|&other| other < vertex);
        let mut ruled_out = adjacent[vertex];
        for near in colored(vertex) {
            let near_color = 1 << colors.of[near];
            if repeated[vertex] & near_color != 0 {
                // The vertex would be second on a path through `near`.
                ruled_out |= adjacent[near];
            } else {
                // It would be first on a path that goes on from `far` to another vertex like `near`.
                for far in colored(near).filter(|&far| repeated[far] & near_color != 0) {
                    ruled_out |= 1 << colors.of[far];
                }
            }
        }
        if ruled_out == !0 {
            return Ok(None);
        }
        let color = ruled_out.trailing_ones();
        colors.assign(vertex, color as usize);
        for &near in neighbors.iter().filter(|&&near| near != vertex) {
            repeated[near] |= adjacent[near] & (1 << color);
            adjacent[near] |= 1 << color;
        }
    }
    Ok(Some((colors, repeated)))
}
