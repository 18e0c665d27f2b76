/* Reads and writes at an offset. Several threads may read from one descriptor. */
#ifdef _WIN32
#include <io.h>
#include <windows.h>

static idx read_at(int fd, char *to, idx size, long long offset) {
    OVERLAPPED place = {0};
    DWORD got;
    place.Offset = (DWORD)offset, place.OffsetHigh = (DWORD)(offset >> 32);
    if (ReadFile((HANDLE)_get_osfhandle(fd), to, (DWORD)size, &got, &place)) return got;
    errno = EIO;
    return GetLastError() == ERROR_HANDLE_EOF ? 0 : -1;
}

static idx write_at(int fd, const char *from, idx size, long long offset) {
    return _lseeki64(fd, offset, SEEK_SET) < 0 ? -1 : _write(fd, from, (unsigned)size);
}
#else
#include <unistd.h>

static idx read_at(int fd, char *to, idx size, long long offset) { return pread(fd, to, size, offset); }

static idx write_at(int fd, const char *from, idx size, long long offset) { return pwrite(fd, from, size, offset); }
#endif
