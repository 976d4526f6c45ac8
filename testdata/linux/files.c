/* Files, folders and pipes, within the empty folder that is the argument. */
#define _FILE_OFFSET_BITS 64
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "show.h"

#ifdef __LP64__
#define SYS_lstat64 SYS_lstat
#endif

static char text[4096];

static void describe(const char *path) {
    struct stat status = {0}, old = {0};
    SHOW(lstat(path, &status));
    printf("%s: mode %o\n", path, status.st_mode);
    if (!S_ISDIR(status.st_mode))
        printf("%lld bytes, %d links\n", (long long)status.st_size, (int)status.st_nlink);
    /* The C library uses statx, so ask for the older structure too. */
    SHOW(syscall(SYS_lstat64, path, &old));
    SHOW(old.st_ino == status.st_ino && old.st_mode == status.st_mode);
    SHOW(old.st_size == status.st_size && old.st_blocks == status.st_blocks);
    SHOW(old.st_dev == status.st_dev && old.st_mtime == status.st_mtime);
}

#ifdef __i386__
/* The structure of 1995, and the calls with 16-bit ids or with their arguments in memory. */
static void old_calls(void) {
    struct {
        unsigned long device, inode;
        unsigned short mode, links, user, group;
        unsigned long special, size, rest[10];
    } status;
    SHOW(syscall(SYS_stat, "a", &status));
    printf("mode %o, %d links, %lu bytes\n", status.mode, status.links, status.size);
    SHOW(syscall(SYS_chown, "a", 0xffff, 0xffff));
    SHOW(syscall(SYS_select, (long[]){0, 0, 0, 0, (long)&(struct timeval){0, 1}}));
}
#endif

static void contents(void) {
    int fd = open("a", O_RDWR | O_CREAT | O_EXCL, 0666);
    struct iovec parts[] = {{"hello ", 6}, {"", 0}, {"world", 5}};
    struct iovec halves[] = {{text, 3}, {text + 3, 99}};
    SHOW(writev(fd, parts, 3));
    SHOW(pwrite(fd, "W", 1, 6));
    SHOW(lseek(fd, -10, SEEK_CUR));
    SHOW(readv(fd, halves, 2));
    SHOW(preadv(fd, halves, 1, 6));
    puts(text);
    SHOW(lseek(fd, -1, SEEK_SET));
    SHOW(pread(fd, text, 1, -1));
    SHOW(pwrite(fd, "far", 3, 5LL << 30));
    SHOW(lseek(fd, 0, SEEK_END));
    SHOW(pread(fd, text, 9, (5LL << 30) + 1));
    describe("a");
    SHOW(ftruncate(fd, 8));
    SHOW(fsync(fd));
    SHOW(isatty(fd));

    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 40);
    SHOW(fcntl(copy, F_GETFD));
    SHOW(fcntl(copy, F_SETFL, O_APPEND));
    SHOW(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND));
    SHOW(write(fd, "!", 1));
    SHOW(lseek(copy, 0, SEEK_CUR));
    SHOW(dup2(fd, copy));
    SHOW(fcntl(copy, F_GETFD));
    SHOW(dup3(fd, fd, 0));
    SHOW(close(copy));
    SHOW(close(copy));
    SHOW(write(open("a", O_RDONLY), "x", 1));
    SHOW(read(open("a", O_WRONLY), text, 1));
    SHOW(read(open(".", O_RDONLY), text, 1));
    SHOW(write(open("/dev/full", O_WRONLY), "x", 1));
    SHOW(read(open("/dev/null", O_RDONLY), text, 1));
    off_t offset = 2;
    int sink = open("/dev/null", O_WRONLY);
    SHOW(sendfile(sink, fd, &offset, 99));
    SHOW(offset);
    SHOW(tmpfile() != NULL);
}

static void mappings(void) {
    int fd = open("m", O_RDWR | O_CREAT, 0600);
    SHOW(pwrite(fd, "second", 6, 4096));
    char *private = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 4096);
    private[0] = 'S';
    puts(private);
    SHOW(madvise(private, 4096, MADV_DONTNEED));
    puts(private);
    char *shared = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    strcpy(shared, "stored");
    shared = mremap(shared, 4096, 8192, MREMAP_MAYMOVE);
    puts(shared + 4096);
    shared[0] = 'S';
    SHOW(pwrite(fd, "written", 8, 4096));
    SHOW(munmap(shared, 8192));
    for (int offset = 0; offset <= 4096; offset += 4096) {
        SHOW(pread(fd, text, sizeof text, offset));
        puts(text);
    }
    SHOW((long)mmap(0, 1, PROT_WRITE, MAP_SHARED, open("m", O_RDONLY), 0));
    SHOW((long)mmap(0, 1, PROT_READ, MAP_PRIVATE, 99, 0));
}

static void names(void) {
    SHOW(open("a", O_CREAT | O_EXCL, 0600));
    SHOW(open("a", O_DIRECTORY));
    SHOW(open("a/", O_RDONLY));
    SHOW(open("a/../a", O_RDONLY));
    SHOW(open("none/a", O_CREAT, 0600));
    SHOW(open("new/", O_CREAT | O_WRONLY, 0600));
    SHOW(open("", O_RDONLY));
    SHOW(open(".", O_WRONLY));
    SHOW(mkdir("d", 0777));
    SHOW(mkdir("d", 0777));
    SHOW(mkdir("d/e/", 0700));
    SHOW(symlink("d/e", "deep"));
    SHOW(symlink("circle", "circle"));
    SHOW(symlink("made", "dangling"));
    SHOW(close(open("dangling", O_CREAT | O_WRONLY, 0600)));
    SHOW(open("circle", O_RDONLY));
    SHOW(open("deep", O_NOFOLLOW));
    SHOW(readlink("deep", text, 2));
    SHOW(readlink("a", text, 9));
    SHOW(link("a", "deep/../b"));
    SHOW(chmod("d/b", 0604));
    SHOW(chown("a", getuid(), -1));
    SHOW(access("a", R_OK | W_OK));
    SHOW(access("a", X_OK));
    SHOW(truncate("a", 3));
    SHOW(truncate("d", 3));
    for (const char **path = (const char *[]){"a", "d", "d/e", "deep", "made", "x", 0}; *path; path++)
        describe(*path);

    struct stat status;
    SHOW(utimensat(AT_FDCWD, "a", (struct timespec[]){{0, UTIME_OMIT}, {1234, 0}}, 0));
    SHOW(stat("d/b", &status) + status.st_mtime);
    SHOW(rmdir("d"));
    SHOW(rmdir("d/e/."));
    SHOW(rmdir("deep/"));
    SHOW(unlink("d"));
    SHOW(rename("a", "d"));
    SHOW(renameat2(AT_FDCWD, "a", AT_FDCWD, "m", RENAME_NOREPLACE));
    int folder = open("d", O_DIRECTORY);
    SHOW(renameat(AT_FDCWD, "m", folder, "moved"));
    SHOW(unlinkat(folder, "b", 0));
    SHOW(chdir("deep"));
    puts(strrchr(getcwd(text, sizeof text), '/'));
    SHOW(access(realpath("../moved", text), F_OK));
    SHOW(fchdir(folder));

    struct dirent **entries;
    int count = scandir("..", &entries, NULL, alphasort);
    for (int index = 0; index < count; index++)
        printf("%s %d\n", entries[index]->d_name, entries[index]->d_type);
}

static void pipes(void) {
    int ends[2], held = 0;
    SHOW(pipe2(ends, O_NONBLOCK));
    struct pollfd both[] = {{ends[0], POLLIN, 0}, {ends[1], POLLOUT, 0}, {99, POLLIN, 0}};
    SHOW(poll(both, 1, 1));
    SHOW(read(ends[0], text, 1));
    SHOW(write(ends[1], "abc", 3));
    SHOW(ioctl(ends[0], FIONREAD, &held));
    SHOW(held);
    SHOW(poll(both, 3, -1));
    printf("%x %x %x\n", both[0].revents, both[1].revents, both[2].revents);
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(dup2(ends[0], 70), &readable);
    FD_SET(ends[1], &readable);
    SHOW(select(71, &readable, NULL, NULL, NULL));
    SHOW(FD_ISSET(70, &readable));
    SHOW(read(open("/dev/fd/70", O_RDONLY), text, 1));
    SHOW(lseek(ends[0], 0, SEEK_SET));
    SHOW(close(ends[1]));
    SHOW(read(ends[0], text, 9));
    SHOW(read(ends[0], text, 9));
    signal(SIGPIPE, SIG_IGN);
    SHOW(pipe(ends) + close(ends[0]));
    SHOW(write(ends[1], "x", 1));
}

int main(int argc, char **argv) {
    if (argc != 2 || chdir(argv[1]) != 0)
        return 1;
    umask(027);
    contents();
#ifdef __i386__
    old_calls();
#endif
    mappings();
    names();
    pipes();
}
