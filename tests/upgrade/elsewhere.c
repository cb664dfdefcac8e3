/* Preloaded, it names the machine HOST, and turns the calendar back by CLOCK_BACK seconds.
   libfaketime would break Redis's allocator and Python's sleep. */
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
  int failed = syscall(SYS_clock_gettime, clock, now);
  if (!failed && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) now->tv_sec -= CLOCK_BACK;
  return failed;
}

int gettimeofday(struct timeval *restrict result, void *restrict zone) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  *result = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

time_t time(time_t *result) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return result ? (*result = now.tv_sec) : now.tv_sec;
}

int gethostname(char *name, size_t size) {
  strncpy(name, HOST, size);
  return 0;
}
