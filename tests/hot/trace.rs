//! Finds the functions that programs enter, by a breakpoint at the start of each.

use std::{
    collections::HashMap,
    fs::{self, File},
    os::unix::{fs::FileExt, process::CommandExt},
    path::Path,
    process::{Command, Stdio},
};

use nix::{
    libc,
    sys::{
        ptrace::{self, Options},
        signal::Signal::{SIGSTOP, SIGTRAP},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use crate::support::bin_dir;

const BREAKPOINT: u8 = 0xcc;

/// Each function's name and first byte, by its distance from the start of the program in memory.
type Functions = HashMap<u64, (String, u8)>;

/// The program and name of each function that `command` or its children enter, in order.
#[allow(clippy::zombie_processes, reason = "`waitpid` reaps it")]
pub fn entered(mut command: Command, programs: &[&str]) -> Vec<(String, String)> {
    let mut known: HashMap<String, Functions> =
        programs.iter().map(|name| (name.to_string(), functions(&bin_dir().join(name)))).collect();
    // SAFETY: the closure makes one system call.
    unsafe { command.stdout(Stdio::null()).pre_exec(|| Ok(ptrace::traceme()?)) };
    let first = Pid::from_raw(command.spawn().unwrap().id() as i32);
    waitpid(first, None).unwrap();
    let children = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let options = children | Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEEXEC;
    ptrace::setoptions(first, options).unwrap();

    let mut entered = Vec::new();
    let mut status = WaitStatus::PtraceEvent(first, SIGTRAP, libc::PTRACE_EVENT_EXEC);
    loop {
        let (pid, signal) = match status {
            WaitStatus::Exited(pid, code) if pid == first => {
                assert_eq!(code, 0);
                return entered;
            }
            WaitStatus::PtraceEvent(pid, _, libc::PTRACE_EVENT_EXEC) => {
                let (program, start, memory) = look_at(pid);
                for (at, (_, byte)) in known.get_mut(&program).into_iter().flatten() {
                    memory.read_exact_at(std::slice::from_mut(byte), start + at).unwrap();
                    memory.write_all_at(&[BREAKPOINT], start + at).unwrap();
                }
                (pid, None)
            }
            WaitStatus::Stopped(pid, SIGTRAP) => {
                let (program, start, memory) = look_at(pid);
                let mut registers = ptrace::getregs(pid).unwrap();
                registers.rip -= 1;
                let (name, byte) = &known[&program][&(registers.rip - start)];
                memory.write_all_at(&[*byte], registers.rip).unwrap();
                ptrace::setregs(pid, registers).unwrap();
                entered.push((program, name.clone()));
                (pid, None)
            }
            WaitStatus::Stopped(pid, signal) if signal != SIGSTOP => (pid, Some(signal)),
            other => (other.pid().unwrap(), None),
        };
        // It may have ended.
        let _ = ptrace::cont(pid, signal);
        status = waitpid(None, Some(WaitPidFlag::__WALL)).unwrap();
    }
}

fn functions(program: &Path) -> Functions {
    let listed = Command::new("nm").arg("--defined-only").arg(program).output().unwrap().stdout;
    let symbols = str::from_utf8(&listed).unwrap().lines().map(|line| {
        let (address, rest) = line.split_once(' ').unwrap();
        (u64::from_str_radix(address, 16).unwrap(), &rest[..1], &rest[2..])
    });
    // This note is in the program's first page.
    let start = symbols.clone().find(|(.., name)| *name == "__abi_tag").unwrap().0 & !0xfff;
    let is_code = |kind: &str, name: &str| "tTWi".contains(kind) && !name.contains("data_start");
    let code = symbols.filter(|(_, kind, name)| is_code(kind, name));
    code.map(|(address, _, name)| (address - start, (name.into(), 0))).collect()
}

/// The name of a process's program, where that starts in its memory, and the memory.
fn look_at(pid: Pid) -> (String, u64, File) {
    let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap();
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let first = maps.lines().find(|line| line.ends_with(program.to_str().unwrap())).unwrap();
    let start = u64::from_str_radix(first.split('-').next().unwrap(), 16).unwrap();
    let memory = File::options().read(true).write(true).open(format!("/proc/{pid}/mem"));
    (program.file_name().unwrap().display().to_string(), start, memory.unwrap())
}
