//! Compiles a list of rules about system calls into one seccomp program.
//!
//! `seccompiler` gives one answer a program, and each program costs every command time to load.

use nix::{
    errno::Errno,
    libc::{
        self, BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, sock_filter,
    },
};

#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;

/// The calls of the x32 ABI start here, and would pass every rule.
const FIRST_X32_CALL: u32 = 0x4000_0000;

// Offsets in `seccomp_data`.
const NUMBER_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
const ARGUMENTS_AT: u32 = 16;

/// What happens to a call whose arguments pass every test. The first rule that fits decides.
pub struct Rule {
    pub call: libc::c_long,
    pub tests: Vec<Test>,
    /// The error that it gets without being made, or `None` if it goes ahead.
    pub error: Option<i32>,
}

/// That some bits of one 32-bit half of an argument have a value.
#[derive(Clone, Copy)]
pub struct Test {
    at: u32,
    mask: u32,
    value: u32,
}

impl Test {
    pub fn is(argument: u32, value: i32) -> Self {
        Self::bits(argument, !0, value)
    }

    pub fn bits(argument: u32, mask: i32, value: i32) -> Self {
        Self { at: ARGUMENTS_AT + 8 * argument, mask: mask as u32, value: value as u32 }
    }

    pub fn is_null(argument: u32) -> [Self; 2] {
        let low = Self::is(argument, 0);
        [low, Self { at: low.at + 4, ..low }]
    }
}

pub struct Filter(Vec<sock_filter>);

impl Filter {
    pub fn compile(rules: &[Rule]) -> Self {
        let unknown = answer(Some(libc::ENOSYS));
        let mut program = vec![load(ARCHITECTURE_AT), jump(BPF_JEQ, ARCHITECTURE, 1, 0), unknown];
        program.extend([load(NUMBER_AT), jump(BPF_JGE, FIRST_X32_CALL, 0, 1), unknown]);
        for rule in rules {
            let body = body(rule);
            program.push(jump(BPF_JEQ, rule.call as u32, 0, body.len()));
            program.extend(body);
        }
        program.push(answer(None));
        Self(program)
    }

    pub fn enforce(&self) -> nix::Result<()> {
        let program =
            libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut() };
        // SAFETY: the kernel only reads the program, which outlives the call.
        let done = unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, 0, &raw const program)
        };
        Errno::result(done).map(drop)
    }
}

/// A test that fails jumps to the last step, which loads the call's number for the next rule.
fn body(rule: &Rule) -> Vec<sock_filter> {
    let mut steps = Vec::new();
    for (done, test) in rule.tests.iter().enumerate() {
        let to_last = 3 * (rule.tests.len() - done - 1) + 1;
        let mask = step(BPF_ALU | BPF_AND, test.mask);
        steps.extend([load(test.at), mask, jump(BPF_JEQ, test.value, 0, to_last)]);
    }
    steps.push(answer(rule.error));
    steps.extend((!rule.tests.is_empty()).then(|| load(NUMBER_AT)));
    steps
}

fn answer(error: Option<i32>) -> sock_filter {
    step(BPF_RET, error.map_or(libc::SECCOMP_RET_ALLOW, |it| libc::SECCOMP_RET_ERRNO | it as u32))
}

fn load(at: u32) -> sock_filter {
    step(BPF_LD | BPF_ABS, at)
}

fn jump(comparison: u32, value: u32, if_so: usize, if_not: usize) -> sock_filter {
    sock_filter { jt: if_so as u8, jf: if_not as u8, ..step(BPF_JMP | comparison, value) }
}

fn step(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}
