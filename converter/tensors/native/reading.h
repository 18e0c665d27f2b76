/* A read at an offset, which several threads may make on one descriptor. */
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
#else
#include <unistd.h>

static idx read_at(int fd, char *to, idx size, long long offset) { return pread(fd, to, size, offset); }
#endif
