//! Cranelift's vectors stop at 128 bits. This encodes the instructions that it chose for 256 or 512.
//!
//! A stage does the same to each lane, so its instructions and registers serve any width. Only the few instructions
//! that such code holds are known here. Given any other, the answer is `None`, and the stage runs at 128 bits.

/// push rbp; mov rbp, rsp
const PROLOGUE: &[u8] = &[0x55, 0x48, 0x89, 0xE5];
/// mov rsp, rbp; pop rbp; ret
const EPILOGUE: &[u8] = &[0x48, 0x89, 0xEC, 0x5D, 0xC3];
/// The register of the first argument, which points at the lanes to do of the first row.
const RDI: u8 = 7;
const LOAD: u8 = 0x10;
const STORE: u8 = 0x11;
const XOR: u8 = 0x57;

/// The bytes in the widest vector of this processor, if that is more than Cranelift uses.
pub fn widest_vector() -> Option<usize> {
    #[cfg(all(target_arch = "x86_64", unix))]
    if is_x86_feature_detected!("avx512dq") {
        return Some(64);
    } else if is_x86_feature_detected!("avx2") {
        return Some(32);
    }
    None
}

/// The last operand of an instruction.
enum Place {
    Register(u8),
    /// An offset from the first argument.
    Lanes(usize),
    /// The number of a 16-byte slot on the stack.
    Spill(usize),
    Constant([u8; 8]),
}

/// An operation on packed doubles.
struct Instruction {
    /// The table that the opcode belongs to: 1 for plain arithmetic, 2 for fused.
    table: u8,
    opcode: u8,
    registers: [u8; 2],
    place: Place,
}

struct Reader<'a> {
    code: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.at += N;
        self.code.get(self.at - N..self.at)?.try_into().ok()
    }

    fn skip(&mut self, bytes: &[u8]) -> bool {
        let is_next = self.code.get(self.at..).is_some_and(|rest| rest.starts_with(bytes));
        self.at += if is_next { bytes.len() } else { 0 };
        is_next
    }

    /// Passes a move of the stack pointer by a constant, if one comes next.
    fn skip_stack_move(&mut self, operation: u8) {
        if self.skip(&[0x48, 0x83, operation]) {
            self.at += 1;
        } else if self.skip(&[0x48, 0x81, operation]) {
            self.at += 4;
        }
    }

    /// Any prefix as the two bytes of a long VEX one: R, X and B inverted and the table; then W, a register inverted,
    /// the width and the type.
    fn prefix(&mut self) -> Option<(u8, u8)> {
        match self.take()? {
            [0xC5, both] => Some((both & 0x80 | 0x61, both & 0x7F)),
            [0xC4, first] => Some((first, self.take::<1>()?[0])),
            // Moves and spills come in the older encoding.
            [kind @ (0x66 | 0xF3), extension @ (0x0F | 0x40..=0x47)] => {
                let high = if extension == 0x0F { 0 } else { self.skip(&[0x0F]).then_some(extension & 7)? };
                matches!(self.code.get(self.at)?, 0x6F | 0x7F)
                    .then_some((!high << 5 | 1, if kind == 0x66 { 0x79 } else { 0x7A }))
            }
            _ => None,
        }
    }

    fn instruction(&mut self) -> Option<Instruction> {
        let (first, second) = self.prefix()?;
        let ([opcode, operands], table) = (self.take()?, first & 0x1F);
        let opcode = match (table, second & 7, opcode) {
            (1, 0 | 1, 0x10 | 0x28) | (1, 1 | 2, 0x6F) => LOAD,
            (1, 0 | 1, 0x11 | 0x29) | (1, 1 | 2, 0x7F) => STORE,
            (1, 0 | 1, XOR) | (1, 1, 0xEF) => XOR,
            // Root, sum, product, difference and quotient.
            (1, 1, 0x51 | 0x58 | 0x59 | 0x5C | 0x5E) => opcode,
            (2, 1, 0x98..=0x9E | 0xA8..=0xAE | 0xB8..=0xBE) if opcode % 2 == 0 && second >= 0x80 => opcode,
            _ => return None,
        };
        let registers = [operands >> 3 & 7 | !first >> 4 & 8, !second >> 3 & 15];
        let place = self.place(operands >> 6, operands & 7 | !first >> 2 & 8).filter(|_| first & 0x40 != 0)?;
        Some(Instruction { table, opcode, registers, place })
    }

    fn place(&mut self, mode: u8, base: u8) -> Option<Place> {
        let is_stack = mode < 3 && base == 4 && self.skip(&[0x24]);
        let offset = match (mode, base) {
            (3, _) => return Some(Place::Register(base)),
            (0, 5) | (2, _) => i32::from_le_bytes(self.take()?),
            (1, _) => i8::from_le_bytes(self.take()?).into(),
            _ => 0,
        };
        let offset = usize::try_from(offset).ok()?;
        match (mode, base) {
            (0, 5) => {
                let (low, high) = self.code.get(self.at + offset..)?.get(..16)?.split_at(8);
                (low == high).then_some(Place::Constant(low.try_into().ok()?))
            }
            (_, RDI) => Some(Place::Lanes(offset)),
            _ => (is_stack && offset % 16 == 0).then_some(Place::Spill(offset / 16)),
        }
    }
}

fn decode(code: &[u8]) -> Option<Vec<Instruction>> {
    let (mut reader, mut instructions) = (Reader { code, at: 0 }, Vec::new());
    reader.skip(PROLOGUE).then_some(())?;
    reader.skip_stack_move(0xEC);
    while *code.get(reader.at)? != EPILOGUE[0] {
        instructions.push(reader.instruction()?);
    }
    reader.skip_stack_move(0xC4);
    reader.skip(EPILOGUE).then_some(instructions)
}

/// Turns a function of one pointer, which does two lanes, into a loop that does `width` bytes of lanes at a time up to
/// a second pointer. `spill` gives the offset at which each slot of the stack is kept instead, if there is room.
pub fn widen(code: &[u8], width: usize, spill: impl Fn(usize) -> Option<usize>) -> Option<Vec<u8>> {
    let (mut wide, mut constants, mut uses) = (Vec::new(), Vec::new(), Vec::new());
    for Instruction { table, opcode, registers: [target, source], place } in decode(code)? {
        let (mode, base, offset) = match place {
            Place::Register(register) => (3, register, None),
            Place::Lanes(offset) => (2, RDI, Some(offset)),
            Place::Spill(slot) => (2, RDI, Some(spill(slot)?)),
            Place::Constant(_) => (0, 5, Some(0)),
        };
        let (first, second) = (!(target << 4 & 0x80 | base << 2 & 0x20) & 0xE0 | table, 0x85 | !source << 3 & 0x78);
        match width {
            64 => wide.extend([0x62, first | 0x10, second, 0x48]),
            _ => wide.extend([0xC4, first, second]),
        }
        wide.extend([opcode, mode << 6 | (target & 7) << 3 | base & 7]);
        if let Some(offset) = offset {
            wide.extend(i32::try_from(offset).ok()?.to_le_bytes());
        }
        if let Place::Constant(number) = place {
            let index = constants.iter().position(|known| *known == number).unwrap_or(constants.len());
            constants.extend((index == constants.len()).then_some(number));
            uses.push((wide.len(), index));
        }
    }
    // add rdi, width; cmp rdi, rsi; jb to the start; vzeroupper; ret
    wide.extend([0x48, 0x83, 0xC7, u8::try_from(width).ok()?, 0x48, 0x39, 0xF7, 0x0F, 0x82]);
    wide.extend((-i32::try_from(wide.len() + 4).ok()?).to_le_bytes());
    wide.extend([0xC5, 0xF8, 0x77, 0xC3]);
    let pool = wide.len().next_multiple_of(width);
    wide.resize(pool, 0xCC);
    wide.extend(constants.iter().flat_map(|number| number.repeat(width / 8)));
    for (end, index) in uses {
        wide[end - 4..end].copy_from_slice(&i32::try_from(pool + index * width - end).ok()?.to_le_bytes());
    }
    Some(wide)
}
