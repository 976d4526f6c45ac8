//! The Linux ABI of 32-bit PowerPC, as the kernel's headers for user programs define it.

use super::abi::{Abi, Ioctls, OpenFlags, Stat::*, StatLayout};
use super::numbers::{Calls, EARLY, RECENT, SYSTEM_V, TIME64};

pub const ABI: Abi = Abi {
    machine: "ppc",
    word: 4,
    big_endian: true,
    aligns_pairs: true,
    plain_id: 4,
    map_low: 0,
    user_end: 0xc000_0000,
    calls: &[EARLY, CALLS, SYSTEM_V, TIME64, RECENT],
    call_changes: &[],
    open: OpenFlags { directory: 0o40000, no_follow: 0o100000 },
    ioctl: Ioctls {
        set_close_on_exec: 0x2000_6601,
        clear_close_on_exec: 0x2000_6602,
        bytes_to_read: 0x4004_667f,
        set_non_blocking: 0x8004_667e,
    },
    stat: STAT,
    stat64: STAT64,
};

#[rustfmt::skip]
const STAT: StatLayout = &[
    (Device, 4), (Inode, 4), (Mode, 4), (Links, 2), (Zero, 2), (Owner, 4), (Owner, 4), (Zero, 4),
    (Size, 4), (BlockSize, 4), (Blocks, 4), (Times, 4), (Zero, 8),
];

#[rustfmt::skip]
const STAT64: StatLayout = &[
    (Device, 8), (Inode, 8), (Mode, 4), (Links, 4), (Owner, 4), (Owner, 4), (Zero, 16),
    (Size, 8), (BlockSize, 4), (Zero, 4), (Blocks, 8), (Times, 4), (Zero, 8),
];

#[rustfmt::skip]
const CALLS: Calls = &[
    (164, &[
        "setresuid", "getresuid", "query_module", "poll", "nfsservctl", "setresgid", "getresgid",
        "prctl", "rt_sigreturn", "rt_sigaction", "rt_sigprocmask", "rt_sigpending",
        "rt_sigtimedwait", "rt_sigqueueinfo", "rt_sigsuspend", "pread64", "pwrite64", "chown",
        "getcwd", "capget", "capset", "sigaltstack", "sendfile", "getpmsg", "putpmsg", "vfork",
        "ugetrlimit", "readahead", "mmap2", "truncate64", "ftruncate64", "stat64", "lstat64",
        "fstat64", "pciconfig_read", "pciconfig_write",
    ]),
    (200, &[
        "pciconfig_iobase", "multiplexer", "getdents64", "pivot_root", "fcntl64", "madvise",
        "mincore", "gettid", "tkill", "setxattr", "lsetxattr", "fsetxattr", "getxattr", "lgetxattr",
        "fgetxattr", "listxattr", "llistxattr", "flistxattr", "removexattr", "lremovexattr",
        "fremovexattr", "futex", "sched_setaffinity", "sched_getaffinity",
    ]),
    (225, &[
        "tuxcall", "sendfile64", "io_setup", "io_destroy", "io_getevents", "io_submit", "io_cancel",
        "set_tid_address", "fadvise64", "exit_group", "lookup_dcookie", "epoll_create", "epoll_ctl",
        "epoll_wait", "remap_file_pages", "timer_create", "timer_settime", "timer_gettime",
        "timer_getoverrun", "timer_delete", "clock_settime", "clock_gettime", "clock_getres",
        "clock_nanosleep", "swapcontext", "tgkill", "utimes", "statfs64", "fstatfs64",
        "fadvise64_64", "rtas", "sys_debug_setcontext",
    ]),
    (258, &[
        "migrate_pages", "mbind", "get_mempolicy", "set_mempolicy", "mq_open", "mq_unlink",
        "mq_timedsend", "mq_timedreceive", "mq_notify", "mq_getsetattr", "kexec_load", "add_key",
        "request_key", "keyctl", "waitid", "ioprio_set", "ioprio_get", "inotify_init",
        "inotify_add_watch", "inotify_rm_watch", "spu_run", "spu_create", "pselect6", "ppoll",
        "unshare", "splice", "tee", "vmsplice", "openat", "mkdirat", "mknodat", "fchownat",
        "futimesat", "fstatat64", "unlinkat", "renameat", "linkat", "symlinkat", "readlinkat",
        "fchmodat", "faccessat", "get_robust_list",
    ]),
    (300, &[
        "set_robust_list", "move_pages", "getcpu", "epoll_pwait", "utimensat", "signalfd",
        "timerfd_create", "eventfd", "sync_file_range2", "fallocate", "subpage_prot",
        "timerfd_settime", "timerfd_gettime", "signalfd4", "eventfd2", "epoll_create1", "dup3",
        "pipe2", "inotify_init1", "perf_event_open", "preadv", "pwritev", "rt_tgsigqueueinfo",
        "fanotify_init", "fanotify_mark", "prlimit64", "socket", "bind", "connect", "listen",
        "accept", "getsockname", "getpeername", "socketpair", "send", "sendto", "recv", "recvfrom",
        "shutdown", "setsockopt", "getsockopt", "sendmsg", "recvmsg", "recvmmsg", "accept4",
        "name_to_handle_at", "open_by_handle_at", "clock_adjtime", "syncfs", "sendmmsg", "setns",
        "process_vm_readv", "process_vm_writev", "finit_module", "kcmp", "sched_setattr",
        "sched_getattr", "renameat2", "seccomp", "getrandom", "memfd_create", "bpf", "execveat",
        "switch_endian", "userfaultfd", "membarrier",
    ]),
    (378, &[
        "mlock2", "copy_file_range", "preadv2", "pwritev2", "kexec_file_load", "statx",
        "pkey_alloc", "pkey_free", "pkey_mprotect", "rseq", "io_pgetevents",
    ]),
];
