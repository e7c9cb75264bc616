// CPU affinity and scheduler statistics of the calling thread. Outside Linux, most are stubs.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace cw {

#ifdef __linux__
// An affinity mask. read() gets the calling thread's, or an empty set on failure; apply() sets it.
struct CoreSet {
    cpu_set_t set;
    void read() {
        if (sched_getaffinity(0, sizeof set, &set)) CPU_ZERO(&set);
    }
    void apply() const { sched_setaffinity(0, sizeof set, &set); }
    void remove(int core) { CPU_CLR(core, &set); }
    int count() const { return CPU_COUNT(&set); }
    bool equals(const CoreSet& other) const { return CPU_EQUAL(&set, &other.set); }
};

inline int get_current_core() { return sched_getcpu(); }

// The total time that the calling thread has been runnable but not running, or 0 if unknown.
inline int64_t get_run_queue_wait_ns() {
    char fields[64] = {};
    int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    const char* second_field =
        read(file, fields, sizeof fields - 1) > 0 ? strchr(fields, ' ') : nullptr;
    close(file);
    return second_field ? atoll(second_field) : 0;
}

// Whether the process is known to have one thread. The directory's link count is threads + 2.
inline bool is_only_thread() {
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}
#else
struct CoreSet {
    void read() {}
    void apply() const {}
    void remove(int) {}
    int count() const { return 0; }
    bool equals(const CoreSet&) const { return true; }
};

inline int get_current_core() { return -1; }
inline int64_t get_run_queue_wait_ns() { return 0; }
inline bool is_only_thread() { return false; }
#endif

// The stack size that OMP_STACKSIZE or GOMP_STACKSIZE requests, or 0 if neither is set.
inline size_t get_openmp_stack_bytes() {
    const char* setting = getenv("OMP_STACKSIZE");
    if (!setting && !(setting = getenv("GOMP_STACKSIZE"))) return 0;
    int shift = strpbrk(setting, "gG") ? 30 : strpbrk(setting, "mM") ? 20 : 10;
    return strtoull(setting, nullptr, 10) << (shift == 10 && strpbrk(setting, "bB") ? 0 : shift);
}

// Whether `count` more threads can start now, tested by starting them. OpenMP terminates the
// process if it cannot start a thread. started_count is for the recursion.
inline bool can_start_threads(int count, size_t started_count = 0) {
    if (count == 0) {
        size_t arena_bytes = started_count * (128 << 20);  // malloc's arena for each thread
        void* reservation = mmap(nullptr, arena_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
        return reservation != MAP_FAILED && !munmap(reservation, arena_bytes);
    }
    static const size_t stack_bytes = get_openmp_stack_bytes();
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes) pthread_attr_setstacksize(&attributes, stack_bytes);
    int error =
        pthread_create(&thread, &attributes, [](void* argument) { return argument; }, nullptr);
    pthread_attr_destroy(&attributes);
    if (error) return false;
    // A thread holds its stack until it is joined.
    bool can_start_remaining = can_start_threads(count - 1, started_count + 1);
    pthread_join(thread, nullptr);
    return can_start_remaining;
}

}  // namespace cw
