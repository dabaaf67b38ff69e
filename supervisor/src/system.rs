//! Thin wrappers over system calls, and the only `unsafe` code of the supervisor.

#![allow(unsafe_code, reason = "rustix does not wrap these calls")]

use std::{
    fs::File,
    io::{self, IoSlice},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::{fs::FileExt, process::CommandExt},
    },
    process::Command,
    time::Duration,
};

use glovebox_supervisor::message::Exit;
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    io::{Errno, FdFlags},
    net::{
        AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketFlags,
        SocketType,
    },
    process::{Resource, getrlimit, setrlimit},
    thread::{UnshareFlags, unshare_unsafe},
};

/// Above the descriptors that any child is given.
const FIRST_SPARE_DESCRIPTOR: RawFd = 10;

/// A child that has ended.
pub struct Reaped {
    pub pid: i32,
    pub exit: Exit,
    pub peak_memory_bytes: u64,
    /// With that of the children that it waited for.
    pub cpu_time: Duration,
}

pub fn poll(waits: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<()> {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    match rustix::event::poll(waits, timeout.as_ref()) {
        Ok(_) | Err(Errno::INTR) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

/// Whether `descriptor` has data or has reached its end, within `timeout`.
pub fn is_readable(descriptor: impl AsFd, timeout: Option<Duration>) -> io::Result<bool> {
    let mut waits = [PollFd::new(&descriptor, PollFlags::IN)];
    poll(&mut waits, timeout)?;
    Ok(!waits[0].revents().is_empty())
}

/// Two connected sockets that keep the bounds of messages.
pub fn socket_pair() -> io::Result<(OwnedFd, OwnedFd)> {
    let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
    Ok(rustix::net::socketpair(
        family,
        kind,
        SocketFlags::CLOEXEC,
        None,
    )?)
}

/// Sends `data`, and with it at most five descriptors.
pub fn send_descriptors(
    socket: impl AsFd,
    data: &[u8],
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(5))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    rustix::net::sendmsg(
        socket,
        &[IoSlice::new(data)],
        &mut control,
        SendFlags::NOSIGNAL,
    )?;
    Ok(())
}

/// Takes over a descriptor that our parent gave us, and keeps it from our own children. Call it at
/// most once for each number, and before anything is opened.
pub fn inherit(number: RawFd) -> Option<OwnedFd> {
    // SAFETY: `fcntl` takes no pointers here, and fails on a number that is not open.
    let is_open = unsafe { libc::fcntl(number, libc::F_GETFD) } >= 0;
    // SAFETY: it is open, and nothing else in this process has opened or taken it.
    let descriptor = is_open.then(|| unsafe { OwnedFd::from_raw_fd(number) })?;
    rustix::io::fcntl_setfd(&descriptor, FdFlags::CLOEXEC).ok()?;
    Some(descriptor)
}

/// Like `fork`, into the new namespaces that `flags` name. The parent gets the child's id, and the
/// child gets `None`.
pub fn fork_into_namespaces(flags: libc::c_int) -> io::Result<Option<i32>> {
    let flags = libc::c_long::from(flags | libc::SIGCHLD);
    // SAFETY: with no stack and no sharing flag, the child has a copy of our memory, as after
    // `fork`. The supervisor has one thread, so no lock is held in that copy.
    match unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) } {
        ..0 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        pid => i32::try_from(pid).map(Some).map_err(io::Error::other),
    }
}

/// Moves us into a new user namespace and a new mount namespace.
pub fn unshare_users_and_mounts() -> io::Result<()> {
    // SAFETY: only unsharing the table of descriptors could invalidate any that we hold.
    Ok(unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) }?)
}

/// Ends a child of [`fork_into_namespaces`], without the clean-up that belongs to its parent.
pub fn exit_child() -> ! {
    // SAFETY: `_exit` takes no pointers.
    unsafe { libc::_exit(libc::EXIT_FAILURE) }
}

/// Brings up the loopback interface of our network namespace.
pub fn bring_up_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: `ifreq` is a name and a union of integers and raw pointers, for which zero is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (place, byte) in request.ifr_name.iter_mut().zip(b"lo") {
        *place = libc::c_char::from_ne_bytes([*byte]);
    }
    request.ifr_ifru.ifru_flags = libc::IFF_UP.try_into().map_err(io::Error::other)?;
    // SAFETY: this request reads an `ifreq`, and the pointer is to a live one.
    match unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &raw const request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn set_nonblocking(descriptor: impl AsFd) -> io::Result<()> {
    Ok(rustix::io::ioctl_fionbio(descriptor, true)?)
}

/// Reads a small file of /proc or /sys again from its start.
pub fn reread(file: &File) -> Option<String> {
    let mut buffer = [0; 4096];
    let length = file.read_at(&mut buffer, 0).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

/// Sends `signal` to a process, to a group (negative), or to all but us (-1). That there is no such
/// process or signal is not an error: the program may have ended at any moment.
pub fn kill(target: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(target, signal) };
}

/// Takes the next child that has ended. Fails with `ECHILD` when there are no children at all.
pub fn reap(options: i32) -> Result<Option<Reaped>, Errno> {
    reap_child(-1, options)
}

/// The next child that has ended, which is left to be reaped. Fails as [`reap`] does.
pub fn ended_child() -> Result<Option<i32>, Errno> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: the pointer is to a live `siginfo_t`. That is all integers, so it is valid whether
    // zeroed or filled in, and `waitid` fills in the variant that has a process id.
    let (failed, pid) = unsafe {
        let failed = libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), options) < 0;
        (failed, info.assume_init().si_pid())
    };
    if failed {
        Err(Errno::CHILD)
    } else {
        Ok((pid > 0).then_some(pid))
    }
}

/// The soft limit on resident memory of a process, which may have ended but not been reaped.
pub fn resident_limit(pid: i32) -> Option<u64> {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the new limit may be null, and the other pointer is to a live `rlimit`.
    let outcome = unsafe { libc::prlimit(pid, libc::RLIMIT_RSS, std::ptr::null(), &raw mut limit) };
    (outcome == 0).then_some(limit.rlim_cur)
}

/// As [`reap`], for the child `target`.
pub fn reap_child(target: i32, options: i32) -> Result<Option<Reaped>, Errno> {
    let mut status = 0;
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: both pointers are to live values of the types that `wait4` writes.
    let pid = unsafe {
        libc::wait4(
            target,
            &raw mut status,
            options | libc::__WALL,
            usage.as_mut_ptr(),
        )
    };
    if pid < 0 {
        return Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::CHILD));
    }
    // SAFETY: `rusage` is all integers, so it is valid whether zeroed or filled in.
    let usage = unsafe { usage.assume_init() };
    let time = |it: libc::timeval| {
        Duration::from_secs(it.tv_sec.unsigned_abs())
            + Duration::from_micros(it.tv_usec.unsigned_abs())
    };
    let exit = if libc::WIFSIGNALED(status) {
        Exit::Signal(libc::WTERMSIG(status))
    } else {
        Exit::Code(libc::WEXITSTATUS(status))
    };
    Ok((pid > 0).then_some(Reaped {
        pid,
        exit,
        peak_memory_bytes: usage.ru_maxrss.unsigned_abs() << 10,
        cpu_time: time(usage.ru_utime) + time(usage.ru_stime),
    }))
}

/// A descriptor that is readable when a child has ended.
///
/// This also drops the handlers that Rust installs. PID 1 receives only the signals that it handles
/// or blocks, so the program can then send it nothing but SIGCHLD.
pub fn watch_children() -> io::Result<OwnedFd> {
    let mut set = MaybeUninit::<libc::sigset_t>::zeroed();
    // SAFETY: `set` is initialised by `sigemptyset` before it is read, the default action is valid
    // for every signal, and the descriptor from `signalfd` is new and so has no other owner.
    unsafe {
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGCHLD);
        libc::sigprocmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
        match libc::signalfd(-1, set.as_ptr(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(OwnedFd::from_raw_fd(descriptor)),
        }
    }
}

/// Takes what has made the descriptor of [`watch_children`] readable.
pub fn clear_child_signals(child_signals: impl AsFd) {
    while !matches!(
        rustix::io::read(&child_signals, &mut [0; 1024]),
        Err(Errno::AGAIN)
    ) {}
}

/// Makes `command` lead a new session with no signal blocked. If its stdin is a terminal, that
/// becomes the controlling one. `extra` become its descriptors 3 and up, and `stack_bytes` the soft
/// limit on its stack.
pub fn detach(
    command: &mut Command,
    extra: &[impl AsFd],
    stack_bytes: Option<u64>,
) -> io::Result<()> {
    let out_of_the_way = |end| rustix::io::fcntl_dupfd_cloexec(end, FIRST_SPARE_DESCRIPTOR);
    let extra: Vec<OwnedFd> = extra.iter().map(out_of_the_way).collect::<Result<_, _>>()?;
    let prepare = move || {
        rustix::process::setsid()?;
        if stack_bytes.is_some() {
            let mut limit = getrlimit(Resource::Stack);
            limit.current = stack_bytes;
            setrlimit(Resource::Stack, limit)?;
        }
        // Fails harmlessly on a pipe.
        let _ = rustix::process::ioctl_tiocsctty(rustix::stdio::stdin());
        let mut none = MaybeUninit::<libc::sigset_t>::zeroed();
        // SAFETY: the set is initialised before it is read.
        unsafe {
            libc::sigemptyset(none.as_mut_ptr());
            libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
        }
        for (number, descriptor) in (3..).zip(&extra) {
            // SAFETY: this replaces a descriptor that the child would close at `exec` anyway.
            if unsafe { libc::dup2(descriptor.as_raw_fd(), number) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: the supervisor has one thread, so no lock is held across the fork.
    unsafe { command.pre_exec(prepare) };
    Ok(())
}
