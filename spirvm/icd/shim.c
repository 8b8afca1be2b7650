/* The library that an OpenCL loader opens. It joins the process's Python, or starts one, and
 * passes every call on to spirvm/icd/dispatch.py. It uses Python by name at run time, so it needs
 * no header of Python's and serves every version.
 *
 * Beside the library, LIBRARY.conf has a line each for libpython, the Python executable, and the
 * folders that hold spirvm and NumPy. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

/* OpenCL passes only integers and pointers. On these systems each takes one 64-bit register or
 * stack slot, whether or not the callee is variadic, so one signature serves every function. */
#if !defined(__linux__) || !defined(__LP64__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the ICD needs 64-bit little-endian Linux"
#endif

#define EXPORT __attribute__((visibility("default")))

typedef uint64_t word;
typedef struct object object;
typedef int tracer(object *, void *, int, object *);

enum { PROTOCOL = 1, SLOTS = 256, MOST_ARGUMENTS = 24 };
enum { GET_PLATFORM_IDS = 0, GET_PLATFORM_INFO = 1, GET_EXTENSION_FUNCTION_ADDRESS = 65 };
enum { OUT_OF_RESOURCES = -5, PLATFORM_NOT_FOUND = -1001 };
enum { STYLE_STATUS, STYLE_ERRCODE, STYLE_NULL };

/* Python fills these in. `late` is the status once Python has shut down. */
static struct slot {
    object *function;
    int64_t arity, style, late;
} slots[SLOTS];

#define PYTHON_FUNCTIONS(X)                                        \
    X(int, Py_IsInitialized, void)                                 \
    X(int, Py_AddPendingCall, int (*)(void *), void *)             \
    X(void, PyEval_SetTrace, tracer *, object *)                   \
    X(object *, PySys_GetObject, const char *)                     \
    X(int, PyObject_IsTrue, object *)                              \
    X(void, Py_DecRef, object *)                                   \
    X(int, PyGILState_Ensure, void)                                \
    X(void, PyGILState_Release, int)                               \
    X(int, PyGILState_Check, void)                                 \
    X(void *, PyGILState_GetThisThreadState, void)                 \
    X(void *, PyEval_SaveThread, void)                             \
    X(void, PyEval_RestoreThread, void *)                          \
    X(void, PyErr_Fetch, object **, object **, object **)          \
    X(void, PyErr_Restore, object *, object *, object *)           \
    X(void, PyOS_BeforeFork, void)                                 \
    X(void, PyOS_AfterFork_Parent, void)                           \
    X(void, PyOS_AfterFork_Child, void)                            \
    X(object *, PyDict_New, void)                                  \
    X(object *, PyDict_GetItemString, object *, const char *)      \
    X(object *, PyRun_String, const char *, int, object *, object *) \
    X(object *, PyImport_ImportModule, const char *)               \
    X(object *, PyTuple_New, ssize_t)                              \
    X(int, PyTuple_SetItem, object *, ssize_t, object *)           \
    X(object *, PyLong_FromUnsignedLongLong, unsigned long long)   \
    X(unsigned long long, PyLong_AsUnsignedLongLongMask, object *) \
    X(object *, PyObject_CallObject, object *, object *)           \
    X(object *, PyObject_CallFunction, object *, const char *, ...)

#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
PYTHON_FUNCTIONS(DECLARE)

static object *shut_down;
static pid_t owner;
static int joins; /* whether the host has a Python of its own */
static _Thread_local int depth;

/* A Python host shares its interpreter lock with spirvm. Its extension may hold that while it waits
 * for a lock of its own, which a native thread holds while it calls OpenCL: dpnp does, with SYCL's
 * host tasks. So a watchdog runs during native threads' calls. If it finds the host's thread stuck,
 * it interrupts it, and that lends the interpreter lock for as long as it would have slept. */
static atomic_int native_calls, has_watchdog, host_thread;

#ifdef __x86_64__
enum { LENDING_SIGNAL = SIGURG, STUCK_LOOKS = 5, LOOK_MICROSECONDS = 50000, SYSCALL = 0x050f };

static int is_endless_wait(unsigned long call, unsigned long operation, unsigned long timeout) {
    operation &= FUTEX_CMD_MASK;
    return call == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
           !timeout;
}

/* The kernel has set the registers to make the interrupted system call again. */
static void lend_lock(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (!is_endless_wait(registers[REG_RAX], registers[REG_RSI], registers[REG_R10]) ||
        *(const uint16_t *)registers[REG_RIP] != SYSCALL || !Py_IsInitialized() ||
        !PyGILState_Check())
        return;
    int error = errno;
    const volatile int32_t *futex = (const int32_t *)registers[REG_RDI];
    void *state = PyEval_SaveThread();
    while (native_calls && *futex == (int32_t)registers[REG_RDX])
        usleep(1000);
    PyEval_RestoreThread(state);
    errno = error;
}

/* The futex that a thread waits on for good, or 0. */
static unsigned long awaited_by(int thread) {
    char text[256] = {0};
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", thread);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = 0;
    unsigned long call, futex, operation, timeout;
    int fields = sscanf(text, "%lu %lx %lx %*x %lx", &call, &futex, &operation, &timeout);
    return fields == 4 && is_endless_wait(call, operation, timeout) ? futex : 0;
}

static void interrupt(int thread) {
    struct sigaction ours = {.sa_sigaction = lend_lock, .sa_flags = SA_SIGINFO | SA_RESTART}, now;
    sigaction(LENDING_SIGNAL, NULL, &now);
    if (now.sa_handler == SIG_DFL) /* which ignores it */
        sigaction(LENDING_SIGNAL, &ours, NULL);
    if (now.sa_handler == SIG_DFL || now.sa_sigaction == lend_lock)
        syscall(SYS_tgkill, getpid(), thread, LENDING_SIGNAL);
}

static void *watch(void *unused) {
    unsigned long last = 0;
    for (int looks = 0;;) {
        usleep(LOOK_MICROSECONDS);
        if (!native_calls) {
            has_watchdog = 0; /* a call that began just now has counted on this one */
            if (!native_calls || atomic_exchange(&has_watchdog, 1))
                return unused;
        }
        int thread = host_thread;
        unsigned long futex = awaited_by(thread);
        looks = futex && futex == last ? looks + 1 : 0;
        last = futex;
        if (looks >= STUCK_LOOKS)
            interrupt(thread);
    }
}

static void start_watchdog(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t watchdog;
    if (pthread_create(&watchdog, NULL, watch, NULL))
        has_watchdog = 0;
    else
        pthread_detach(watchdog);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
#else
static void start_watchdog(void) {}
#endif

/* Whether the caller is a thread that the host's Python does not know. */
static int note_caller(void) {
    static _Thread_local int thread;
    if (PyGILState_GetThisThreadState()) {
        if (depth == 1 && PyGILState_Check())
            host_thread = thread ? thread : (thread = (int)syscall(SYS_gettid));
        return 0;
    }
    native_calls++;
    if (host_thread && !atomic_exchange(&has_watchdog, 1))
        start_watchdog();
    return 1;
}

/* Python would make and free a thread's state in each call, which takes longer than most calls.
 * A host with a Python of its own may hold its lock while a thread ends, so it is left alone. */
extern int __cxa_thread_atexit_impl(void (*)(void *), void *, void *) __attribute__((weak));

static void drop_thread_state(void *unused) {
    enum { STILL_LOCKED };
    (void)unused;
    if (depth || !Py_IsInitialized())
        return;
    int lock = PyGILState_Ensure();
    PyGILState_Release(STILL_LOCKED);
    PyGILState_Release(lock);
}

static void keep_thread_state(void) {
    static _Thread_local int is_kept;
    if (!is_kept++ && __cxa_thread_atexit_impl &&
        !__cxa_thread_atexit_impl(drop_thread_state, NULL, slots))
        PyGILState_Ensure();
}

/* Calls into Python leave alone the host's floating-point mode, errno and pending exception. */
struct visit {
    fenv_t floats;
    int error, lock, is_native;
    object *raised[3];
};

static void enter(struct visit *visit) {
    depth++;
    visit->error = errno;
    fegetenv(&visit->floats);
    fesetenv(FE_DFL_ENV);
    visit->is_native = joins && note_caller();
    int is_new = !joins && !PyGILState_GetThisThreadState();
    visit->lock = PyGILState_Ensure();
    if (is_new)
        keep_thread_state();
    PyErr_Fetch(&visit->raised[0], &visit->raised[1], &visit->raised[2]);
}

static void leave(struct visit *visit) {
    PyErr_Restore(visit->raised[0], visit->raised[1], visit->raised[2]);
    PyGILState_Release(visit->lock);
    if (visit->is_native)
        native_calls--;
    fesetenv(&visit->floats);
    errno = visit->error;
    depth--;
}

/* What escapes is the host's own, such as KeyboardInterrupt. It gets it back in its own code, and
 * not in the calls with which its binding cleans up. */
static _Thread_local object *escaped[3];
static _Thread_local int tracing;

static int raise_again(void *unused) {
    (void)unused;
    if (depth || !escaped[0])
        return 0;
    if (tracing)
        PyEval_SetTrace(NULL, NULL);
    PyErr_Restore(escaped[0], escaped[1], escaped[2]);
    escaped[0] = NULL;
    tracing = 0;
    return -1;
}

static int on_trace(object *unused, void *frame, int what, object *argument) {
    (void)frame, (void)what, (void)argument;
    return raise_again(unused);
}

static void catch_escaped(void) {
    if (joins && !escaped[0])
        PyErr_Fetch(&escaped[0], &escaped[1], &escaped[2]);
    PyErr_Restore(NULL, NULL, NULL);
}

static int is_traced(void) {
    object *ask = PySys_GetObject("gettrace"), *found = ask ? PyObject_CallObject(ask, NULL) : NULL;
    int traced = !found || PyObject_IsTrue(found);
    Py_DecRef(found);
    return traced;
}

/* The binding raises an error of its own for the failed call. Only a trace function runs before the
 * host's handlers see that, and can replace it. Under a debugger, a pending call has to do. */
static void hand_back(void) {
    if (!escaped[0] || tracing)
        return;
    if ((tracing = !is_traced()))
        PyEval_SetTrace(on_trace, NULL);
    else
        Py_AddPendingCall(raise_again, NULL);
}

static word failure(const struct slot *slot, const word *words, int64_t code) {
    if (slot->style == STYLE_ERRCODE && words[slot->arity - 1])
        *(int32_t *)words[slot->arity - 1] = (int32_t)code;
    return slot->style == STYLE_STATUS ? (word)code : 0;
}

static word call(const struct slot *slot, const word *words) {
    if (!Py_IsInitialized())
        return failure(slot, words, slot->late);
    struct visit visit;
    enter(&visit);
    object *arguments = PyTuple_New(slot->arity), *result = NULL;
    int64_t made = 0;
    for (object *item; arguments && made < slot->arity; made++) {
        if (!(item = PyLong_FromUnsignedLongLong(words[made])))
            break;
        PyTuple_SetItem(arguments, made, item);
    }
    if (arguments && made == slot->arity)
        result = PyObject_CallObject(slot->function, arguments);
    if (!result)
        catch_escaped();
    word answer =
        result ? PyLong_AsUnsignedLongLongMask(result) : failure(slot, words, OUT_OF_RESOURCES);
    Py_DecRef(result);
    Py_DecRef(arguments);
    hand_back();
    leave(&visit);
    return answer;
}

static word collect(int index, word first, va_list rest) {
    word words[MOST_ARGUMENTS] = {first};
    for (int i = 1; i < slots[index].arity; i++)
        words[i] = va_arg(rest, word);
    return call(&slots[index], words);
}

#define SIXTEEN(X, n)                                                      \
    X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) \
    X(n##9) X(n##a) X(n##b) X(n##c) X(n##d) X(n##e) X(n##f)
#define FOUR_ROWS(X, a, b, c, d) SIXTEEN(X, a) SIXTEEN(X, b) SIXTEEN(X, c) SIXTEEN(X, d)
#define EVERY_SLOT(X)                                                     \
    FOUR_ROWS(X, 0x0, 0x1, 0x2, 0x3) FOUR_ROWS(X, 0x4, 0x5, 0x6, 0x7)     \
    FOUR_ROWS(X, 0x8, 0x9, 0xa, 0xb) FOUR_ROWS(X, 0xc, 0xd, 0xe, 0xf)
#define DEFINE(index)                              \
    static word slot_##index(word first, ...) {    \
        va_list rest;                              \
        va_start(rest, first);                     \
        word answer = collect(index, first, rest); \
        va_end(rest);                              \
        return answer;                             \
    }
#define LIST(index) slot_##index,

EVERY_SLOT(DEFINE)

/* The loader's dispatch table, and after it the extension functions. */
static word (*const table[SLOTS])(word, ...) = {EVERY_SLOT(LIST)};

static void at_exit(void) {
    /* A forked child may lack the thread that holds Python's lock. */
    if (depth || getpid() != owner || !Py_IsInitialized())
        return;
    struct visit visit;
    enter(&visit);
    Py_DecRef(PyObject_CallObject(shut_down, NULL));
    leave(&visit);
}

/* A host that is not Python forks without telling it, perhaps while a worker holds its lock. */
static _Thread_local struct visit fork_visit;
static _Thread_local int forking;

static void before_fork(void) {
    if (!(forking = !depth && Py_IsInitialized()))
        return;
    enter(&fork_visit);
    PyOS_BeforeFork();
}

static void after_fork(void (*tell_python)(void)) {
    if (!forking)
        return;
    fork_visit.error = errno;
    tell_python();
    leave(&fork_visit);
}

static void in_parent(void) { after_fork(PyOS_AfterFork_Parent); }

static void in_child(void) {
    if (forking) {
        owner = getpid();
        PyGILState_Ensure(); /* never released: Python cannot lose its last thread's state */
    }
    after_fork(PyOS_AfterFork_Child);
}

static char configuration[4][PATH_MAX + 2];

static void read_configuration(void) {
    Dl_info self;
    char path[PATH_MAX + 8];
    if (!dladdr(slots, &self))
        return;
    snprintf(path, sizeof path, "%s.conf", self.dli_fname);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (int i = 0; i < 4 && fgets(configuration[i], sizeof *configuration, file); i++)
        configuration[i][strcspn(configuration[i], "\n")] = 0;
    fclose(file);
}

static int complain(const char *what, const char *detail) {
    fprintf(stderr, "spirvm: the OpenCL platform is not available: %s%s\n", what, detail);
    return 0;
}

static int find_functions(void *python) {
#define FIND(result, name, ...)                      \
    if (!(*(void **)&name = dlsym(python, #name))) \
        return complain("Python has no ", #name);
    PYTHON_FUNCTIONS(FIND)
    return 1;
}

/* Python ends the process if a standard stream is a directory. The loader's list of drivers is
 * one, and gets such a descriptor in a host that has closed its own. */
static void initialize_beside_directory(void (*initialize)(int)) {
    enum { STREAMS = 3 };
    int kept[STREAMS];
    for (int stream = 0; stream < STREAMS; stream++) {
        struct stat file;
        int is_directory = !fstat(stream, &file) && S_ISDIR(file.st_mode);
        kept[stream] = is_directory ? fcntl(stream, F_DUPFD_CLOEXEC, STREAMS) : -1;
        if (kept[stream] >= 0) {
            int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
            dup3(nothing, stream, O_CLOEXEC);
            close(nothing);
        }
    }
    initialize(0);
    for (int stream = 0; stream < STREAMS; stream++)
        if (kept[stream] >= 0) {
            dup3(kept[stream], stream, O_CLOEXEC);
            close(kept[stream]);
        }
}

/* An isolated interpreter, which sets neither the locale nor a signal handler. */
static int start_python(void *python) {
    struct status {
        int type;
        const char *function, *message;
        int exit_code;
    };
    struct {
        int init, parse_argv, isolated, use_environment, configure_locale, coerce_c_locale,
            coerce_c_locale_warn, utf8_mode, more[56];
    } options = {0};
    void (*isolate)(void *) = dlsym(python, "PyPreConfig_InitIsolatedConfig");
    struct status (*prepare)(void *) = dlsym(python, "Py_PreInitialize");
    wchar_t *(*decode)(const char *, size_t *) = dlsym(python, "Py_DecodeLocale");
    void (*set_name)(const wchar_t *) = dlsym(python, "Py_SetProgramName");
    void (*initialize)(int) = dlsym(python, "Py_InitializeEx");
    void *(*unlock)(void) = dlsym(python, "PyEval_SaveThread");
    if (!isolate || !prepare || !decode || !set_name || !initialize || !unlock)
        return complain("this Python cannot be embedded", "");
    if (access(configuration[1], X_OK))
        return complain("the Python that spirvm was installed in is gone: ", configuration[1]);
    isolate(&options);
    options.utf8_mode = 1;
    if (prepare(&options).type)
        return complain("Python does not start", "");
    set_name(decode(configuration[1], NULL));
    initialize_beside_directory(initialize);
    /* The first import of _signal takes over SIGINT. Have it now, and undo that. */
    struct sigaction interrupt;
    sigaction(SIGINT, NULL, &interrupt);
    Py_DecRef(PyImport_ImportModule("_signal"));
    sigaction(SIGINT, &interrupt, NULL);
    unlock();
    return 1;
}

static const char BOOT[] =
    "def boot(home, numpy, *shim):\n"
    "    import os, sys\n"
    "    try:\n"
    "        for folder in map(os.fsdecode, (home, numpy)):\n"
    "            if folder and folder not in sys.path:\n"
    "                sys.path.append(folder)\n"
    "        from spirvm.icd.dispatch import start\n"
    "        return start(*shim)\n"
    "    except Exception as error:\n"
    "        print('spirvm: the OpenCL platform is not available:', error, file=sys.stderr)\n"
    "        sys.stderr.flush()\n";

static int connect_to_spirvm(void) {
    enum { FILE_INPUT = 257 };
    struct visit visit;
    enter(&visit);
    object *globals = PyDict_New();
    object *defined = globals ? PyRun_String(BOOT, FILE_INPUT, globals, globals) : NULL;
    if (defined)
        shut_down = PyObject_CallFunction(PyDict_GetItemString(globals, "boot"), "yyiKKi",
                                          configuration[2], configuration[3], PROTOCOL,
                                          (unsigned long long)table, (unsigned long long)slots,
                                          SLOTS);
    if (!shut_down)
        catch_escaped();
    Py_DecRef(defined);
    hand_back();
    leave(&visit);
    return shut_down && slots[SLOTS - 1].function;
}

static int ready;

static void boot(void) {
    read_configuration();
    void *python = RTLD_DEFAULT;
    if (!dlsym(python, "Py_IsInitialized")) {
        if (!*configuration[0]) {
            complain("a host that is not Python needs a Python with a shared libpython", "");
            return;
        }
        if (!(python = dlopen(configuration[0], RTLD_NOW | RTLD_GLOBAL))) {
            complain("", dlerror());
            return;
        }
    }
    if (!find_functions(python))
        return;
    /* Threads that NumPy starts inherit this mask, and so never take the host's signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    joins = Py_IsInitialized();
    ready = (joins || start_python(python)) && connect_to_spirvm();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    owner = getpid();
    if (ready)
        atexit(at_exit);
    if (ready && !joins)
        pthread_atfork(before_fork, in_parent, in_child);
}

static int is_ready(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, boot);
    return ready;
}

EXPORT int32_t clIcdGetPlatformIDsKHR(uint32_t room, void *platforms, uint32_t *count) {
    if (is_ready())
        return call(&slots[GET_PLATFORM_IDS], (word[]){room, (word)platforms, (word)count});
    if (count)
        *count = 0;
    return PLATFORM_NOT_FOUND;
}

EXPORT int32_t clGetPlatformInfo(void *platform, uint32_t name, size_t room, void *value,
                                 size_t *size) {
    word words[] = {(word)platform, name, room, (word)value, (word)size};
    return is_ready() ? (int32_t)call(&slots[GET_PLATFORM_INFO], words) : PLATFORM_NOT_FOUND;
}

EXPORT void *clGetExtensionFunctionAddress(const char *name) {
    word words[] = {(word)name};
    return is_ready() ? (void *)call(&slots[GET_EXTENSION_FUNCTION_ADDRESS], words) : NULL;
}
