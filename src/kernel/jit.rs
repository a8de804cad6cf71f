//! Each stage of arithmetic as one Cranelift loop over a tile. The crate's only `unsafe`.

use super::interpreter::{LANES, Row};
use super::schedule::{Schedule, Stage};
use super::tape::{Op, Operand};
use super::widen::{widen, widest_vector};
use cranelift::codegen::Context;
use cranelift::codegen::control::ControlPlane;
use cranelift::codegen::ir::BlockArg;
use cranelift::prelude::*;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// A shorter stage has nothing to keep in registers.
const SHORTEST_LOOP: usize = 3;
/// Stages past this many steps are interpreted, which bounds the time to compile.
const MOST_COMPILED_STEPS: usize = 200_000;
/// A row that was last read longer ago than this is loaded again, which is cheaper than a spill.
const REGISTER_MEMORY: usize = 10;
/// The rows after those of the schedule, in which a widened loop keeps what does not fit its registers.
const SPILL_ROWS: usize = 256;
/// The bytes in one of Cranelift's own vectors.
const NATIVE: usize = 16;

/// Takes the address of the first row, and that address plus the bytes to do of each row.
type Entry = unsafe extern "C" fn(*mut Row, *mut f64);

/// The machine code for the stages of one schedule.
#[derive(Default)]
pub struct Loops {
    entries: Vec<Option<Entry>>,
    /// The rows that the loops may touch.
    pub slots: usize,
    pub narrowest: Option<usize>,
    /// Owns the code. The lock only makes it `Sync`.
    module: Option<Mutex<JITModule>>,
}

impl Loops {
    pub fn compile(schedule: &Schedule, bytes: usize) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let mut flags = settings::builder();
        flags.set("enable_verifier", "false")?;
        flags.set("unwind_info", "false")?;
        let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags))?;
        let is_worth = |stage: &Stage| {
            stage.arithmetic && stage.steps.len() >= SHORTEST_LOOP && stage.steps.start < MOST_COMPILED_STEPS
        };
        let width = widest_vector()
            .map_or(NATIVE, |widest| [64, 32].into_iter().find(|&it| it <= widest.min(bytes)).unwrap_or(NATIVE));
        let code: Vec<Option<(Vec<u8>, usize)>> = (schedule.stages.par_iter().with_min_len(16))
            .map(|stage| is_worth(stage).then(|| widest_code(&*isa, schedule, stage, width)).transpose())
            .collect::<Result<_, _>>()?;
        let narrowest = code.iter().flatten().map(|(_, width)| *width).min();
        let signature = signature(&*isa);
        let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut functions = vec![None; code.len()];
        for (function, code) in functions.iter_mut().zip(&code) {
            if let Some((code, _)) = code {
                let id = module.declare_anonymous_function(&signature)?;
                module.define_function_bytes(id, 64, code, &[])?;
                *function = Some(id);
            }
        }
        module.finalize_definitions()?;
        // SAFETY: each function was compiled for the signature of `Entry`, and `module` is kept as long as they are.
        let entry = |id| unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
        let entries = functions.into_iter().map(|id| id.map(entry)).collect();
        Ok(Self { entries, slots: schedule.slots + SPILL_ROWS, narrowest, module: Some(Mutex::new(module)) })
    }

    /// Runs a stage on the first `count` lanes. Returns false if it has no machine code.
    #[inline(always)]
    pub fn run(&self, stage: usize, rows: &mut [Row], count: usize) -> bool {
        let Some(Some(entry)) = self.entries.get(stage) else { return false };
        assert!(rows.len() >= self.slots && count <= LANES);
        let first = rows.as_mut_ptr();
        // SAFETY: the loop touches whole vectors of lanes that begin below `count`, in rows below `slots`.
        unsafe { entry(first, first.cast::<f64>().add(count)) };
        true
    }
}

impl Drop for Loops {
    fn drop(&mut self) {
        if let Some(module) = self.module.take().and_then(|module| module.into_inner().ok()) {
            // SAFETY: the entries are reached only through `self`, which is going.
            unsafe { module.free_memory() };
        }
    }
}

/// Starts to fetch numbers that the next tile will read, so that waiting for memory overlaps with arithmetic.
#[inline(always)]
pub fn prefetch(numbers: &[f64]) {
    #[cfg(target_arch = "x86_64")]
    for line in numbers.chunks_exact(8) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has this instruction, and it reads nothing.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
}

fn signature(isa: &dyn isa::TargetIsa) -> Signature {
    let mut signature = Signature::new(isa.default_call_conv());
    signature.params.extend([AbiParam::new(isa.pointer_type()); 2]);
    signature
}

/// The loop of a stage, and the bytes in its vectors.
fn widest_code(
    isa: &dyn isa::TargetIsa,
    schedule: &Schedule,
    stage: &Stage,
    width: usize,
) -> Result<(Vec<u8>, usize), codegen::CodegenError> {
    let spill = |slot| (slot < SPILL_ROWS).then(|| (schedule.slots + slot) * size_of::<Row>());
    if width > NATIVE
        && let Some(code) = widen(&machine_code(isa, schedule, stage, false)?, width, spill)
    {
        return Ok((code, width));
    }

    Ok((machine_code(isa, schedule, stage, true)?, NATIVE))
}

/// The stage for two lanes, and if `looped` for each further pair up to the end.
fn machine_code(
    isa: &dyn isa::TargetIsa,
    schedule: &Schedule,
    stage: &Stage,
    looped: bool,
) -> Result<Vec<u8>, codegen::CodegenError> {
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());
    context.func.signature = signature(isa);
    let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
    let [entry, body, exit] = [(); 3].map(|()| builder.create_block());
    builder.append_block_params_for_function_params(entry);
    let (first, end) = (builder.block_params(entry)[0], builder.block_params(entry)[1]);
    let lane = builder.append_block_param(body, isa.pointer_type());
    builder.switch_to_block(entry);
    builder.ins().jump(body, &[BlockArg::Value(first)]);
    builder.switch_to_block(body);

    let mut writer = LoopBody {
        builder,
        lane,
        fused: isa.has_native_fma(),
        held: FxHashMap::default(),
        constants: FxHashMap::default(),
    };
    for position in stage.steps.clone() {
        let step = &schedule.steps[position];
        let operands: Vec<Value> = step.instruction.operands.iter().map(|&it| writer.read(it, position)).collect();
        let result = writer.compute(&step.instruction.op, &operands);
        let stored = step.last_read >= stage.steps.end;
        if stored {
            writer.builder.ins().store(MemFlagsData::trusted(), result, lane, offset(step.row));
        }
        writer.held.insert(step.row, Held { value: result, stored, touched: position });
    }

    let mut builder = writer.builder;
    if looped {
        let next = builder.ins().iadd_imm_s(lane, NATIVE as i64);
        let more = builder.ins().icmp(IntCC::UnsignedLessThan, next, end);
        builder.ins().brif(more, body, &[BlockArg::Value(next)], exit, &[]);
    } else {
        builder.ins().jump(exit, &[]);
    }
    builder.switch_to_block(exit);
    builder.ins().return_(&[]);
    builder.seal_all_blocks();
    builder.finalize(isa.frontend_config());
    let compiled = context.compile(isa, &mut ControlPlane::default()).map_err(|error| error.inner)?;
    Ok(compiled.code_buffer().to_vec())
}

fn offset(row: usize) -> i32 {
    i32::try_from(row * size_of::<Row>()).expect("a formula within the size limit has fewer live values")
}

/// The current value of a row, as the loop has it.
struct Held {
    value: Value,
    stored: bool,
    touched: usize,
}

struct LoopBody<'a> {
    builder: FunctionBuilder<'a>,
    lane: Value,
    fused: bool,
    held: FxHashMap<usize, Held>,
    /// Constants by their bits, each with the last step that read it.
    constants: FxHashMap<u64, (Value, usize)>,
}

impl LoopBody<'_> {
    fn constant(&mut self, number: f64) -> Value {
        let handle = self.builder.func.dfg.constants.insert([number.to_le_bytes(); 2].as_flattened().into());
        self.builder.ins().vconst(types::F64X2, handle)
    }

    fn read(&mut self, operand: Operand, position: usize) -> Value {
        let row = match operand {
            Operand::Const(number) => {
                let recent =
                    self.constants.get(&number.to_bits()).filter(|(_, touched)| position <= touched + REGISTER_MEMORY);
                let value = recent.map(|(value, _)| *value).unwrap_or_else(|| self.constant(number));
                self.constants.insert(number.to_bits(), (value, position));
                return value;
            }
            Operand::Value(row) => row,
        };
        if let Some(held) = self.held.get_mut(&row)
            && (!held.stored || position <= held.touched + REGISTER_MEMORY)
        {
            held.touched = position;
            return held.value;
        }
        let value = self.builder.ins().load(types::F64X2, MemFlagsData::trusted(), self.lane, offset(row));
        self.held.insert(row, Held { value, stored: true, touched: position });
        value
    }

    fn mul_add(&mut self, a: Value, b: Value, c: Value) -> Value {
        if self.fused {
            return self.builder.ins().fma(a, b, c);
        }
        let product = self.builder.ins().fmul(a, b);
        self.builder.ins().fadd(product, c)
    }

    fn compute(&mut self, op: &Op, operands: &[Value]) -> Value {
        match (op, operands) {
            (Op::Add, &[a, b]) => self.builder.ins().fadd(a, b),
            (Op::Sub, &[a, b]) => self.builder.ins().fsub(a, b),
            (Op::Mul, &[a, b]) => self.builder.ins().fmul(a, b),
            (Op::MulAdd, &[a, b, c]) => self.mul_add(a, b, c),
            (Op::NegMulAdd, &[a, b, c]) => {
                let negated = self.builder.ins().fneg(a);
                self.mul_add(negated, b, c)
            }
            (Op::Reciprocal, &[a]) => {
                let one = self.constant(1.0);
                self.builder.ins().fdiv(one, a)
            }
            (Op::Sqrt, &[a]) => self.builder.ins().sqrt(a),
            _ => unreachable!("a stage of arithmetic holds only arithmetic"),
        }
    }
}
