//! The system call numbers that several ABIs share, from the kernel's headers for user programs.

/// Runs of system calls with consecutive numbers: the first number, then the names.
pub type Calls = &'static [(u64, &'static [&'static str])];

/// PowerPC began with the numbers that i386 had at the time.
#[rustfmt::skip]
pub const EARLY: Calls = &[
    (0, &[
        "restart_syscall", "exit", "fork", "read", "write", "open", "close", "waitpid", "creat",
        "link", "unlink", "execve", "chdir", "time", "mknod", "chmod", "lchown", "break", "oldstat",
        "lseek", "getpid", "mount", "umount", "setuid", "getuid", "stime", "ptrace", "alarm",
        "oldfstat", "pause", "utime", "stty", "gtty", "access", "nice", "ftime", "sync", "kill",
        "rename", "mkdir", "rmdir", "dup", "pipe", "times", "prof", "brk", "setgid", "getgid",
        "signal", "geteuid", "getegid", "acct", "umount2", "lock", "ioctl", "fcntl", "mpx",
        "setpgid", "ulimit", "oldolduname", "umask", "chroot", "ustat", "dup2", "getppid",
        "getpgrp", "setsid", "sigaction", "sgetmask", "ssetmask", "setreuid", "setregid",
        "sigsuspend", "sigpending", "sethostname", "setrlimit", "getrlimit", "getrusage",
        "gettimeofday", "settimeofday", "getgroups", "setgroups", "select", "symlink", "oldlstat",
        "readlink", "uselib", "swapon", "reboot", "readdir", "mmap", "munmap", "truncate",
        "ftruncate", "fchmod", "fchown", "getpriority", "setpriority", "profil", "statfs",
    ]),
    (100, &[
        "fstatfs", "ioperm", "socketcall", "syslog", "setitimer", "getitimer", "stat", "lstat",
        "fstat", "olduname", "iopl", "vhangup", "idle", "vm86", "wait4", "swapoff", "sysinfo",
        "ipc", "fsync", "sigreturn", "clone", "setdomainname", "uname", "modify_ldt", "adjtimex",
        "mprotect", "sigprocmask", "create_module", "init_module", "delete_module",
        "get_kernel_syms", "quotactl", "getpgid", "fchdir", "bdflush", "sysfs", "personality",
        "afs_syscall", "setfsuid", "setfsgid", "_llseek", "getdents", "_newselect", "flock",
        "msync", "readv", "writev", "getsid", "fdatasync", "_sysctl", "mlock", "munlock",
        "mlockall", "munlockall", "sched_setparam", "sched_getparam", "sched_setscheduler",
        "sched_getscheduler", "sched_yield", "sched_get_priority_max", "sched_get_priority_min",
        "sched_rr_get_interval", "nanosleep", "mremap",
    ]),
];

/// System V's calls, in the ABIs that first had only `ipc` for them all.
#[rustfmt::skip]
pub const SYSTEM_V: Calls = &[
    (393, &["semget", "semctl", "shmget", "shmctl", "shmat", "shmdt", "msgget"]),
    (400, &["msgsnd", "msgrcv", "msgctl"]),
];

/// The forms with 64-bit seconds, in every 32-bit ABI.
#[rustfmt::skip]
pub const TIME64: Calls = &[
    (403, &[
        "clock_gettime64", "clock_settime64", "clock_adjtime64", "clock_getres_time64",
        "clock_nanosleep_time64", "timer_gettime64", "timer_settime64", "timerfd_gettime64",
        "timerfd_settime64", "utimensat_time64", "pselect6_time64", "ppoll_time64",
    ]),
    (416, &[
        "io_pgetevents_time64", "recvmmsg_time64", "mq_timedsend_time64", "mq_timedreceive_time64",
        "semtimedop_time64", "rt_sigtimedwait_time64", "futex_time64",
        "sched_rr_get_interval_time64",
    ]),
];

/// Since Linux 5.1, a new call has had one number everywhere.
#[rustfmt::skip]
pub const RECENT: Calls = &[
    (424, &[
        "pidfd_send_signal", "io_uring_setup", "io_uring_enter", "io_uring_register", "open_tree",
        "move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "pidfd_open", "clone3",
        "close_range", "openat2", "pidfd_getfd", "faccessat2", "process_madvise", "epoll_pwait2",
        "mount_setattr", "quotactl_fd", "landlock_create_ruleset", "landlock_add_rule",
        "landlock_restrict_self", "memfd_secret", "process_mrelease", "futex_waitv",
        "set_mempolicy_home_node",
    ]),
];
