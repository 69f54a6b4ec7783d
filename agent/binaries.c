#include "agent/binaries.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/bulk.h"
#include "agent/system.h"
#include "proto/hash.h"
#include "proto/intmap.h"
#include "proto/memory.h"

#define VDSO_NAME "[vdso]"

typedef struct {
    Identity identity;
    int fd;
    struct stat status; /* when it was identified */
} HeldFile;

struct Binaries {
    HeldFile *files;
    size_t count;
    IntMap by_identity; /* the values are an index + 1 */
    IntMap by_inode;
    Identity vdso[2]; /* for processes of the agent's own word size, and for the others */
};

Binaries *binaries_new(void)
{
    return memory_zeroed(1, sizeof(Binaries));
}

static uint64_t identity_key(const Identity *identity)
{
    return XXH3_64bits(identity->bytes, sizeof identity->bytes);
}

static HeldFile *held_file(const Binaries *binaries, const IntMap *index, uint64_t key)
{
    const uint64_t position = intmap_get(index, key);
    return position ? &binaries->files[position - 1] : NULL;
}

int binaries_held_fd(const Binaries *binaries, const Identity *identity)
{
    const HeldFile *held = held_file(binaries, &binaries->by_identity, identity_key(identity));
    return held ? held->fd : -1;
}

/* Events need descriptors too, so files get at most half. The rest are opened again by path. */
static bool has_room(const Binaries *binaries)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && binaries->count < limit.rlim_cur / 2;
}

/* Takes over `fd`. Returns the file's position for an index, or zero if it is not held. */
static uint64_t hold(Binaries *binaries, int fd, const Identity *identity)
{
    HeldFile file = {*identity, fd, {0}};
    if (!identity_is_known(identity) || !has_room(binaries) || fstat(fd, &file.status) != 0) {
        close(fd);
        return 0;
    }
    ARRAY_PUSH(binaries->files, binaries->count) = file;
    intmap_put(&binaries->by_identity, identity_key(identity), binaries->count);
    return binaries->count;
}

static bool is_mapped_file(int fd, const MappedFile *file)
{
    if (file->mapping.identity.kind == IDENTITY_BUILD_ID) {
        const Identity found = identity_of_file(fd);
        return identity_equal(&found, &file->mapping.identity);
    }
    /* Devices are not compared: on overlayfs and btrfs, stat gives another one than the mapping. */
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_ino == file->inode;
}

/* Leaves groups out. A process that has gone may have been root's. */
static bool may_read(pid_t pid, const struct stat *status)
{
    if (status->st_mode & S_IROTH)
        return true;
    const long uid = proc_status_number(pid, "Uid");
    return uid <= 0 || status->st_uid == (uid_t)uid;
}

/* A process can put another file at a path after mapping it, and a root agent would read that for
 * it. So a path must lead to what the process's owner could read; else only the mapping counts. */
static int open_by_path(const char *root, const MappedFile *file)
{
    AUTO_FD fd = file_open_as_reported(root, file->mapping.path);
    struct stat status;
    const bool is_allowed =
        fd >= 0 && fstat(fd, &status) == 0 && (geteuid() != 0 || may_read(file->pid, &status));
    return is_allowed ? fd_steal(&fd) : -1;
}

int mapped_file_open(const MappedFile *file)
{
    const RecordMapping *mapping = &file->mapping;
    const struct {
        Path path;
        bool is_root_folder;
    } ways[] = {
        {path_format("/proc/%d/root", file->pid), true},
        {path_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, file->pid, mapping->start,
                     mapping->start + mapping->length),
         false},
        {path_format("/proc/%d/exe", file->pid), false},
        {path_format("/"), true},
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const char *path = ways[i].path.text;
        AUTO_FD fd = ways[i].is_root_folder ? open_by_path(path, file) : file_open_regular(path);
        if (fd >= 0 && is_mapped_file(fd, file))
            return fd_steal(&fd);
    }
    return -1;
}

static bool is_unchanged(const HeldFile *held)
{
    struct stat now;
    return fstat(held->fd, &now) == 0 && now.st_size == held->status.st_size &&
           timespec_ns(&now.st_mtim) == timespec_ns(&held->status.st_mtim);
}

/* An inode that was rewritten, or freed and used again, between the mapping and our look at it. */
static bool changed_since_mapped(int fd, const MappedFile *file)
{
    struct stat status;
    if (!file->time || fstat(fd, &status) != 0)
        return false;
    const uint64_t changed = timespec_ns(&status.st_mtim);
    return changed > clock_wall_ns(file->time) && changed <= clock_wall_ns(clock_now_ns());
}

/* Not a JIT compiler's shared memory, which can be huge and keeps changing. */
static bool is_elf_or_zip(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, sizeof magic, 0) == sizeof magic &&
           (memcmp(magic, ELFMAG, sizeof magic) == 0 || memcmp(magic, "PK\3\4", sizeof magic) == 0);
}

static Identity identify_by_inode(Binaries *binaries, const MappedFile *file)
{
    const Identity unknown = {.kind = IDENTITY_UNKNOWN};
    const uint64_t key = XXH3_64bits_withSeed(&file->inode, sizeof file->inode, file->device);
    const HeldFile *held = held_file(binaries, &binaries->by_inode, key);
    if (held && is_unchanged(held))
        return changed_since_mapped(held->fd, file) ? unknown : held->identity;
    AUTO_FD fd = mapped_file_open(file);
    if (fd < 0 || !is_elf_or_zip(fd))
        return unknown;
    const Identity identity = identity_of_file(fd);
    if (changed_since_mapped(fd, file))
        return unknown;
    const uint64_t position = hold(binaries, fd_steal(&fd), &identity);
    if (position)
        intmap_put(&binaries->by_inode, key, position);
    return identity;
}

static void hold_by_build_id(Binaries *binaries, const MappedFile *file)
{
    const Identity *identity = &file->mapping.identity;
    const HeldFile *held = held_file(binaries, &binaries->by_identity, identity_key(identity));
    const int fd = held && is_unchanged(held) ? -1 : mapped_file_open(file);
    if (fd >= 0)
        hold(binaries, fd, identity);
}

/* The vdso has no file, so a copy goes into an anonymous one. */
static Identity hold_image(Binaries *binaries, const void *image, size_t size)
{
    enum {
        CLOSE_ON_EXEC = 1
    };
    AUTO_FD fd = (int)syscall(SYS_memfd_create, "vdso", CLOSE_ON_EXEC);
    if (fd < 0 || !fd_write_all(fd, image, size))
        return (Identity){.kind = IDENTITY_UNKNOWN};
    const Identity identity = identity_of_file(fd);
    hold(binaries, fd_steal(&fd), &identity);
    return identity;
}

static Identity hold_own_vdso(Binaries *binaries)
{
    const void *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return (Identity){.kind = IDENTITY_UNKNOWN};
    const Elf32_Ehdr *narrow = image;
    const Elf64_Ehdr *wide = image;
    const uint64_t size = narrow->e_ident[EI_CLASS] == ELFCLASS64
                              ? wide->e_shoff + wide->e_shnum * sizeof(Elf64_Shdr)
                              : narrow->e_shoff + narrow->e_shnum * sizeof(Elf32_Shdr);
    return hold_image(binaries, image, (size_t)size);
}

static Identity hold_other_vdso(Binaries *binaries, const MappedFile *file)
{
    enum {
        MAX_VDSO_SIZE = 1 << 20
    };
    const size_t size = file->mapping.length < MAX_VDSO_SIZE ? (size_t)file->mapping.length : 0;
    AUTO_BUFFER image = {0};
    AUTO_FD memory = open(path_format("/proc/%d/mem", file->pid).text, O_RDONLY | O_CLOEXEC);
    if (memory < 0 || size < SELFMAG ||
        pread(memory, buffer_reserve(&image, size), size, (off_t)file->mapping.start) !=
            (ssize_t)size ||
        memcmp(image.data, ELFMAG, SELFMAG) != 0)
        return (Identity){.kind = IDENTITY_UNKNOWN};
    return hold_image(binaries, image.data, size);
}

static Identity identify_vdso(Binaries *binaries, const MappedFile *file)
{
    const bool other = (file->mapping.start > UINT32_MAX) != (sizeof(void *) == sizeof(uint64_t));
    Identity *known = &binaries->vdso[other];
    if (!identity_is_known(known))
        *known = other ? hold_other_vdso(binaries, file) : hold_own_vdso(binaries);
    return *known;
}

Identity binaries_identify(Binaries *binaries, const MappedFile *file)
{
    if (strcmp(file->mapping.path, VDSO_NAME) == 0)
        return identify_vdso(binaries, file);
    if (file->mapping.identity.kind == IDENTITY_BUILD_ID) {
        hold_by_build_id(binaries, file);
        return file->mapping.identity;
    }
    return file->inode ? identify_by_inode(binaries, file) : (Identity){0};
}

static int open_for_pull(Binaries *binaries, const Identity *wanted, const char *path)
{
    const bool is_vdso = strcmp(path, VDSO_NAME) == 0;
    if (is_vdso && !identity_is_known(&binaries->vdso[0]))
        binaries->vdso[0] = hold_own_vdso(binaries);
    const Identity *identity = is_vdso && !wanted->kind ? &binaries->vdso[0] : wanted;
    const HeldFile *held = held_file(binaries, &binaries->by_identity, identity_key(identity));
    if (held && is_unchanged(held) && lseek(held->fd, 0, SEEK_SET) == 0)
        return fcntl(held->fd, F_DUPFD_CLOEXEC, 0);
    return file_open_as_reported("/", path);
}

bool binaries_send(Binaries *binaries, const WirePull *pull, const char *path, Outbox *outbox,
                   WirePulled *pulled, Failure *failure)
{
    AUTO_FD fd = open_for_pull(binaries, &pull->identity, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return FAILED(failure, CAUSE_OTHER, "cannot read %s", path);
    errno = 0;
    /* A recording from elsewhere may name any path, and must not fetch secrets that way. */
    if (!is_elf_or_zip(fd))
        return FAILED(failure, CAUSE_OTHER, "%s is not a program, library or APK", path);
    pulled->identity = identity_of_file(fd);
    errno = 0;
    if (pull->identity.kind && !identity_equal(&pulled->identity, &pull->identity))
        return FAILED(failure, CAUSE_OTHER, "%s has changed: it was %s and is now %s", path,
                      identity_text(&pull->identity).text, identity_text(&pulled->identity).text);
    return (uint64_t)status.st_size <= pull->held_size ||
           bulk_send_hashed_file(outbox, fd, &pulled->content) ||
           FAILED(failure, CAUSE_OTHER, "cannot read %s", path);
}
