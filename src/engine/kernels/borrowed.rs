//! Runs ggml's own code for an operation on our team, a few tokens a task.
//!
//! Left to ggml, rotation and the cache's update would cut every layer in pieces, and its threads
//! spin at each cut: one that loses its core to another program then stalls the rest.

use llama_cpp_sys_2 as sys;
use sys::ggml_tensor as Tensor;

use super::cpu::Cpu;
use super::team::Team;

const TASK_VALUES: usize = 16_384;

/// An operation whose first source has values for each token, and whose second has a number.
pub struct Borrowed<'g> {
    node: &'g Tensor,
    values: &'g Tensor,
    numbers: &'g Tensor,
    /// Along which the tokens of `values` lie.
    dimension: usize,
}

// SAFETY: the tensors are only read, and tasks write different tokens' parts of the result.
unsafe impl Sync for Borrowed<'_> {}

impl<'g> Borrowed<'g> {
    /// # Safety
    /// The node's sources are valid for `'g`. If it is run, so is their memory.
    pub unsafe fn of(node: &'g Tensor) -> Option<Self> {
        let dimension = match node.op {
            sys::GGML_OP_ROPE => 2,
            sys::GGML_OP_SET_ROWS => 1,
            _ => return None,
        };
        // SAFETY: promised by the caller.
        let (values, numbers) = unsafe { (node.src[0].as_ref()?, node.src[1].as_ref()?) };
        let is_plain = numbers.ne == [values.ne[dimension], 1, 1, 1]
            && values.ne[dimension + 1..].iter().all(|&len| len == 1);
        is_plain.then_some(Self { node, values, numbers, dimension })
    }

    pub fn run(&self, team: &Team) {
        thread_local!(static CPU: Cpu = Cpu::new(None).expect("the team has made one"));
        let tokens = self.numbers.ne[0] as usize;
        let per_token = self.values.ne[..self.dimension].iter().product::<i64>() as usize;
        let share = TASK_VALUES.div_ceil(per_token.max(1));
        team.share((0..tokens).step_by(share), |first| {
            let part = |tensor: &Tensor, dimension: usize| {
                let mut part = *tensor;
                part.ne[dimension] = share.min(tokens - first) as i64;
                part.data = part.data.wrapping_byte_add(first * part.nb[dimension]);
                part
            };
            let (mut values, mut numbers) =
                (part(self.values, self.dimension), part(self.numbers, 0));
            // Rows are set anywhere in the whole cache.
            let is_rotation = self.node.op == sys::GGML_OP_ROPE;
            let mut node = if is_rotation { part(self.node, self.dimension) } else { *self.node };
            (node.src[0], node.src[1]) = (&mut values, &mut numbers);
            // SAFETY: the parts lie within tensors that have their memory.
            CPU.with(|cpu| unsafe { cpu.compute(&mut node) }).expect("ggml has the operation");
        });
    }
}
