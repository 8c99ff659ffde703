/* The calls that can be made to fail. The build finds each WRAP and passes its name to the
 * linker's --wrap, so calls inside other libraries are left alone. */
#include <curl/curl.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <hwloc.h>
#include <jansson.h>
#include <locale.h>
#include <microhttpd.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unicode/uclean.h>
#include <unistd.h>

#include "tests/faults/inject.h"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names
#define MEMORY RESOURCE_MEMORY
#define READ RESOURCE_READ
#define WRITE RESOURCE_WRITE
#define THREAD RESOURCE_THREAD

/* `real` is the genuine function. */
#define WRAP_AS(name, resource, Result, parameters, success, failure)                              \
    Result __real_##name parameters;                                                               \
    Result __wrap_##name parameters {                                                              \
        __typeof__(__real_##name) *real = __real_##name;                                           \
        if (!fault_strikes(resource, #name))                                                       \
            return success;                                                                        \
        return failure;                                                                            \
    }
#define WRAP(name, resource, Result, parameters, arguments, failure)                               \
    WRAP_AS(name, resource, Result, parameters, real arguments, failure)

static Resource opened_for(int flags) {
    return flags & (O_WRONLY | O_RDWR) ? WRITE : READ;
}

/* Linux lets go of a file even when closing it fails. */
static int fail_after(int result) {
    (void)result;
    errno = ENOSPC;
    return -1;
}

// clang-format off
WRAP(malloc, MEMORY, void *, (size_t a), (a), NULL)
WRAP(calloc, MEMORY, void *, (size_t a, size_t b), (a, b), NULL)
WRAP(realloc, MEMORY, void *, (void *a, size_t b), (a, b), NULL)
WRAP(reallocarray, MEMORY, void *, (void *a, size_t b, size_t c), (a, b, c), NULL)
WRAP(aligned_alloc, MEMORY, void *, (size_t a, size_t b), (a, b), NULL)
WRAP(strdup, MEMORY, char *, (const char *a), (a), NULL)
WRAP(strndup, MEMORY, char *, (const char *a, size_t b), (a, b), NULL)
WRAP(vasprintf, MEMORY, int, (char **a, const char *b, va_list c), (a, b, c), -1)
WRAP(mmap64, MEMORY, void *, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), MAP_FAILED)
WRAP(open_memstream, MEMORY, FILE *, (char **a, size_t *b), (a, b), NULL)
WRAP(fmemopen, MEMORY, FILE *, (void *a, size_t b, const char *c), (a, b, c), NULL)
WRAP(fopencookie, MEMORY, FILE *, (void *a, const char *b, cookie_io_functions_t c), (a, b, c), NULL)
WRAP(fdopen, MEMORY, FILE *, (int a, const char *b), (a, b), NULL)
WRAP(newlocale, MEMORY, locale_t, (int a, const char *b, locale_t c), (a, b, c), NULL)
WRAP(__sched_cpualloc, MEMORY, cpu_set_t *, (size_t a), (a), NULL)
WRAP(eventfd, MEMORY, int, (unsigned a, int b), (a, b), -1)
WRAP(curl_easy_init, MEMORY, CURL *, (void), (), NULL)
WRAP(EVP_MD_CTX_new, MEMORY, EVP_MD_CTX *, (void), (), NULL)
WRAP(hwloc_bitmap_alloc, MEMORY, hwloc_bitmap_t, (void), (), NULL)
WRAP(hwloc_topology_init, MEMORY, int, (hwloc_topology_t *a), (a), -1)
WRAP(MHD_add_response_header, MEMORY, enum MHD_Result, (struct MHD_Response *a, const char *b, const char *c), (a, b, c), MHD_NO)
WRAP(MHD_create_response_from_buffer, MEMORY, struct MHD_Response *, (size_t a, void *b, enum MHD_ResponseMemoryMode c), (a, b, c), NULL)
WRAP(MHD_create_response_from_callback, MEMORY, struct MHD_Response *, (uint64_t a, size_t b, MHD_ContentReaderCallback c, void *d, MHD_ContentReaderFreeCallback e), (a, b, c, d, e), NULL)
WRAP(pthread_create, THREAD, int, (pthread_t *a, const pthread_attr_t *b, void *(*c)(void *), void *d), (a, b, c, d), EAGAIN)

WRAP(open64, opened_for(b), int, (const char *a, int b, mode_t c), (a, b, c), -1)
WRAP(openat64, opened_for(c), int, (int a, const char *b, int c, mode_t d), (a, b, c, d), -1)
WRAP(fopen64, *b == 'r' ? READ : WRITE, FILE *, (const char *a, const char *b), (a, b), NULL)
WRAP(opendir, READ, DIR *, (const char *a), (a), NULL)
WRAP(readdir64, READ, struct dirent *, (DIR *a), (a), NULL)
WRAP(scandirat64, READ, int, (int a, const char *b, void *c, void *d, void *e), (a, b, c, d, e), -1)
WRAP(fts64_open, READ, FTS *, (char *const *a, int b, void *c), (a, b, c), NULL)
WRAP(fts64_read, READ, FTSENT *, (FTS *a), (a), NULL)
WRAP(glob64, READ, int, (const char *a, int b, void *c, glob_t *d), (a, b, c, d), (*d = (glob_t){0}, GLOB_ABORTED))
WRAP(realpath, READ, char *, (const char *a, char *b), (a, b), NULL)
WRAP(access, READ, int, (const char *a, int b), (a, b), -1)
WRAP(faccessat, READ, int, (int a, const char *b, int c, int d), (a, b, c, d), -1)
WRAP(stat64, READ, int, (const char *a, struct stat *b), (a, b), -1)
WRAP(lstat64, READ, int, (const char *a, struct stat *b), (a, b), -1)
WRAP(fstat64, READ, int, (int a, struct stat *b), (a, b), -1)
WRAP(fstatat64, READ, int, (int a, const char *b, struct stat *c, int d), (a, b, c, d), -1)
WRAP(statvfs64, READ, int, (const char *a, struct statvfs *b), (a, b), -1)
WRAP(fstatvfs64, READ, int, (int a, struct statvfs *b), (a, b), -1)
WRAP(getxattr, READ, ssize_t, (const char *a, const char *b, void *c, size_t d), (a, b, c, d), -1)
WRAP(lseek64, READ, off_t, (int a, off_t b, int c), (a, b, c), -1)
WRAP(flock, READ, int, (int a, int b), (a, b), -1)
WRAP(read, READ, ssize_t, (int a, void *b, size_t c), (a, b, c), -1)
WRAP(pread64, READ, ssize_t, (int a, void *b, size_t c, off_t d), (a, b, c, d), -1)
WRAP(fread, READ, size_t, (void *a, size_t b, size_t c, FILE *d), (a, b, c, d), (d->_flags |= _IO_ERR_SEEN, 0))
WRAP(fgets, READ, char *, (char *a, int b, FILE *c), (a, b, c), (c->_flags |= _IO_ERR_SEEN, NULL))

WRAP(write, WRITE, ssize_t, (int a, const void *b, size_t c), (a, b, c), -1)
WRAP(pwrite64, WRITE, ssize_t, (int a, const void *b, size_t c, off_t d), (a, b, c, d), -1)
WRAP(sendfile64, WRITE, ssize_t, (int a, int b, off_t *c, size_t d), (a, b, c, d), -1)
WRAP(fflush, WRITE, int, (FILE *a), (a), (a->_flags |= _IO_ERR_SEEN, EOF))
WRAP(fclose, WRITE, int, (FILE *a), (a), fail_after(real(a)))
WRAP(close, WRITE, int, (int a), (a), fail_after(real(a)))
WRAP(fsync, WRITE, int, (int a), (a), -1)
WRAP(fdatasync, WRITE, int, (int a), (a), -1)
WRAP(ftruncate64, WRITE, int, (int a, off_t b), (a, b), -1)
WRAP(fchmod, WRITE, int, (int a, mode_t b), (a, b), -1)
WRAP(fchown, WRITE, int, (int a, uid_t b, gid_t c), (a, b, c), -1)
WRAP(fsetxattr, WRITE, int, (int a, const char *b, const void *c, size_t d, int e), (a, b, c, d, e), -1)
WRAP(mkostemp64, WRITE, int, (char *a, int b), (a, b), -1)
WRAP(mkdir, WRITE, int, (const char *a, mode_t b), (a, b), -1)
WRAP(mkdirat, WRITE, int, (int a, const char *b, mode_t c), (a, b, c), -1)
WRAP(rename, WRITE, int, (const char *a, const char *b), (a, b), -1)
WRAP(renameat, WRITE, int, (int a, const char *b, int c, const char *d), (a, b, c, d), -1)
WRAP(link, WRITE, int, (const char *a, const char *b), (a, b), -1)
WRAP(linkat, WRITE, int, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e), -1)
WRAP(symlink, WRITE, int, (const char *a, const char *b), (a, b), -1)
WRAP(unlink, WRITE, int, (const char *a), (a), -1)
WRAP(unlinkat, WRITE, int, (int a, const char *b, int c), (a, b, c), -1)
WRAP(rmdir, WRITE, int, (const char *a), (a), -1)
// clang-format on

WRAP_AS(asprintf, MEMORY, int, (char **text, const char *format, ...), ({
            (void)real;
            va_list arguments;
            va_start(arguments, format);
            int length = __real_vasprintf(text, format, arguments);
            va_end(arguments);
            length;
        }),
        -1)

/* jansson and ICU take an allocator, which reaches every call of theirs that allocates. */
static void *json_allocate(size_t bytes) {
    return fault_strikes(MEMORY, "jansson") ? NULL : __real_malloc(bytes);
}

static void *icu_resize(const void *context, void *old, size_t bytes) {
    (void)context;
    return fault_strikes(MEMORY, "ICU") ? NULL : __real_realloc(old, bytes);
}

static void *icu_allocate(const void *context, size_t bytes) {
    (void)context;
    return fault_strikes(MEMORY, "ICU") ? NULL : __real_malloc(bytes);
}

static void icu_free(const void *context, void *pointer) {
    (void)context;
    free(pointer);
}

/* Before base/json_safe.c wraps the allocator. */
__attribute__((constructor(101))) static void set_allocators(void) {
    UErrorCode status = U_ZERO_ERROR;
    json_set_alloc_funcs(json_allocate, free);
    u_setMemoryFunctions(NULL, icu_allocate, icu_resize, icu_free, &status);
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
