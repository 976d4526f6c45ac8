//! The Linux ABI of i386, as the kernel's headers for user programs define it.

use super::abi::{Abi, Ioctls, OpenFlags, Stat::*, StatLayout};
use super::numbers::{Calls, EARLY, RECENT, SYSTEM_V, TIME64};

pub const ABI: Abi = Abi {
    machine: "i686",
    word: 4,
    big_endian: false,
    aligns_pairs: false,
    plain_id: 2,
    map_low: 0,
    user_end: 0xc000_0000,
    calls: &[EARLY, CALLS, SYSTEM_V, TIME64, RECENT],
    call_changes: &[
        // These two take the address of their arguments.
        (82..=82, Some("old_select")),
        (90..=90, Some("old_mmap")),
        (113..=113, Some("vm86old")),
    ],
    open: OpenFlags { directory: 0o200000, no_follow: 0o400000 },
    ioctl: Ioctls {
        set_close_on_exec: 0x5451,
        clear_close_on_exec: 0x5450,
        bytes_to_read: 0x541b,
        set_non_blocking: 0x5421,
    },
    stat: STAT,
    stat64: STAT64,
};

#[rustfmt::skip]
const STAT: StatLayout = &[
    (Device, 4), (Inode, 4), (Mode, 2), (Links, 2), (Owner, 2), (Owner, 2), (Zero, 4),
    (Size, 4), (BlockSize, 4), (Blocks, 4), (Times, 4), (Zero, 8),
];

#[rustfmt::skip]
const STAT64: StatLayout = &[
    (Device, 8), (Zero, 4), (Inode, 4), (Mode, 4), (Links, 4), (Owner, 4), (Owner, 4), (Zero, 12),
    (Size, 8), (BlockSize, 4), (Blocks, 8), (Times, 4), (Inode, 8),
];

#[rustfmt::skip]
const CALLS: Calls = &[
    (164, &[
        "setresuid", "getresuid", "vm86", "query_module", "poll", "nfsservctl", "setresgid",
        "getresgid", "prctl", "rt_sigreturn", "rt_sigaction", "rt_sigprocmask", "rt_sigpending",
        "rt_sigtimedwait", "rt_sigqueueinfo", "rt_sigsuspend", "pread64", "pwrite64", "chown",
        "getcwd", "capget", "capset", "sigaltstack", "sendfile", "getpmsg", "putpmsg", "vfork",
        "ugetrlimit", "mmap2", "truncate64", "ftruncate64", "stat64", "lstat64", "fstat64",
        "lchown32", "getuid32",
    ]),
    (200, &[
        "getgid32", "geteuid32", "getegid32", "setreuid32", "setregid32", "getgroups32",
        "setgroups32", "fchown32", "setresuid32", "getresuid32", "setresgid32", "getresgid32",
        "chown32", "setuid32", "setgid32", "setfsuid32", "setfsgid32", "pivot_root", "mincore",
        "madvise", "getdents64", "fcntl64",
    ]),
    (224, &[
        "gettid", "readahead", "setxattr", "lsetxattr", "fsetxattr", "getxattr", "lgetxattr",
        "fgetxattr", "listxattr", "llistxattr", "flistxattr", "removexattr", "lremovexattr",
        "fremovexattr", "tkill", "sendfile64", "futex", "sched_setaffinity", "sched_getaffinity",
        "set_thread_area", "get_thread_area", "io_setup", "io_destroy", "io_getevents", "io_submit",
        "io_cancel", "fadvise64",
    ]),
    (252, &[
        "exit_group", "lookup_dcookie", "epoll_create", "epoll_ctl", "epoll_wait",
        "remap_file_pages", "set_tid_address", "timer_create", "timer_settime", "timer_gettime",
        "timer_getoverrun", "timer_delete", "clock_settime", "clock_gettime", "clock_getres",
        "clock_nanosleep", "statfs64", "fstatfs64", "tgkill", "utimes", "fadvise64_64", "vserver",
        "mbind", "get_mempolicy", "set_mempolicy", "mq_open", "mq_unlink", "mq_timedsend",
        "mq_timedreceive", "mq_notify", "mq_getsetattr", "kexec_load", "waitid",
    ]),
    (286, &[
        "add_key", "request_key", "keyctl", "ioprio_set", "ioprio_get", "inotify_init",
        "inotify_add_watch", "inotify_rm_watch", "migrate_pages", "openat", "mkdirat", "mknodat",
        "fchownat", "futimesat",
    ]),
    (300, &[
        "fstatat64", "unlinkat", "renameat", "linkat", "symlinkat", "readlinkat", "fchmodat",
        "faccessat", "pselect6", "ppoll", "unshare", "set_robust_list", "get_robust_list", "splice",
        "sync_file_range", "tee", "vmsplice", "move_pages", "getcpu", "epoll_pwait", "utimensat",
        "signalfd", "timerfd_create", "eventfd", "fallocate", "timerfd_settime", "timerfd_gettime",
        "signalfd4", "eventfd2", "epoll_create1", "dup3", "pipe2", "inotify_init1", "preadv",
        "pwritev", "rt_tgsigqueueinfo", "perf_event_open", "recvmmsg", "fanotify_init",
        "fanotify_mark", "prlimit64", "name_to_handle_at", "open_by_handle_at", "clock_adjtime",
        "syncfs", "sendmmsg", "setns", "process_vm_readv", "process_vm_writev", "kcmp",
        "finit_module", "sched_setattr", "sched_getattr", "renameat2", "seccomp", "getrandom",
        "memfd_create", "bpf", "execveat", "socket", "socketpair", "bind", "connect", "listen",
        "accept4", "getsockopt", "setsockopt", "getsockname", "getpeername", "sendto", "sendmsg",
        "recvfrom", "recvmsg", "shutdown", "userfaultfd", "membarrier", "mlock2", "copy_file_range",
        "preadv2", "pwritev2", "pkey_mprotect", "pkey_alloc", "pkey_free", "statx", "arch_prctl",
        "io_pgetevents", "rseq",
    ]),
];
