//! Joins a product and the addition that uses it into one operation.

use dualtape_core::table::Binary;

use super::{Graph, Id, Negated, Op};

/// Fuses the products of a scheduled program. Exact ones stay apart.
pub fn fuse(program: &Graph) -> Graph {
    /// A product further from its use is better kept as one value than as two factors.
    const REACH: Id = 8;
    let uses = program.uses();
    let exact = program.exact(&uses);
    // A product is worth fusing only if it then disappears: every use is a nearby addition.
    let mut fusable_uses = vec![0; program.ops.len()];
    let product_in = |id: Id| {
        let Op::Binary(Binary::Add | Binary::Sub, a, b) = program.op(id) else { return None };
        let is_candidate = |&product: &Id| {
            matches!(program.op(product), Op::Binary(Binary::Mul, ..))
                && id - product <= REACH
                && !exact[product as usize]
        };
        [a, b].into_iter().filter(is_candidate).max()
    };
    program.ids().filter_map(product_in).for_each(|product| fusable_uses[product as usize] += 1);
    let disappears = |id: &Id| uses[*id as usize] == fusable_uses[*id as usize] && uses[*id as usize] <= 2;

    let mut fused = program.emptied();
    let mut names: Vec<Id> = Vec::with_capacity(program.ops.len());
    for id in program.ids() {
        let name = |id: Id| names[id as usize];
        let new = match (program.op(id), product_in(id).filter(disappears)) {
            _ if disappears(&id) => Id::MAX,
            (Op::Binary(op, a, b), Some(product)) => {
                let negated = match op {
                    Binary::Add => Negated::Neither,
                    _ if product == a => Negated::Addend,
                    _ => Negated::Product,
                };
                let (factors, addend) = (program.operands(product), if product == a { b } else { a });
                fused.push(Op::MulAdd(negated, [factors[0], factors[1], addend].map(name)))
            }
            _ => fused.copy(program, id, name),
        };
        names.push(new);
    }
    fused
}
