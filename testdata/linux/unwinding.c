/* Unwinds the stack past a clean-up to a handler: by an exception as C++, and by force as C. */
#include <setjmp.h>
#include <unwind.h>

#ifdef __cplusplus
#define APART extern "C" __attribute__((noipa))
#else
#define APART __attribute__((noipa))
#endif
#define PROBE(name) APART void probe_##name(void) { sink++; }

volatile int sink;

PROBE(clean_up) PROBE(handler) PROBE(after_all)

#ifdef __cplusplus
#define RAISE throw 1
#define TRY try
#define CATCH catch (int)
#else
static jmp_buf handler;
static struct _Unwind_Exception exception;

static _Unwind_Reason_Code stop(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                struct _Unwind_Exception *raised, struct _Unwind_Context *context,
                                void *argument) {
    if (actions & _UA_END_OF_STACK) longjmp(handler, 1);
    return _URC_NO_REASON;
}

#define RAISE _Unwind_ForcedUnwind(&exception, stop, 0)
#define TRY if (!setjmp(handler))
#define CATCH else
#endif

static inline void clean_up(int *unused) { probe_clean_up(); sink++; }

APART void raises(int depth) { if (depth) raises(depth - 1); else if (sink) RAISE; sink++; }
APART void cleans(void) { __attribute__((cleanup(clean_up))) int held = sink++; raises(4); }
APART void handles(void) { TRY { cleans(); } CATCH { probe_handler(); } sink++; }

int main(void) {
    for (int round = 0; round < 3; round++) {
        handles();
        probe_after_all();
    }
    return 0;
}
