#include "runtime/checkpoint/pickle.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/checkpoint/pickle_input.h"

/* A tensor takes about 30 steps. Each makes at most one value, so this bounds memory too. */
enum { MAX_STEPS = 1 << 20, MAX_MARKS = 64, MAX_GLOBAL_PART_BYTES = 128 };

/* Named as in Python's pickletools. */
enum {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINPERSID = 'Q',
    REDUCE = 'R',
    SHORT_BINSTRING = 'U',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    BUILD = 'b',
    GLOBAL = 'c',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8a,
    EMPTY_SET = 0x8f,
};

/* The little-endian number that follows an opcode. */
static const uint8_t ARGUMENT_BYTES[256] = {
    [BINFLOAT] = 8,        [BININT] = 4,      [BININT1] = 1, [BININT2] = 2,
    [SHORT_BINSTRING] = 1, [BINUNICODE] = 4,  [BINGET] = 1,  [LONG_BINGET] = 4,
    [BINPUT] = 1,          [LONG_BINPUT] = 4, [PROTO] = 1,   [LONG1] = 1};

typedef struct {
    Pickle *pickle;
    PickleInput input;
    bool (*allows)(const char *global);
    Error *error;
    PickleItems stack, memo;
    size_t marks[MAX_MARKS], mark_count;
} Machine;

static bool damaged(Machine *machine, const char *problem) {
    return error_set(machine->error, STATUS_INVALID,
                     "the pickle is damaged before byte %" PRIu64 ": %s",
                     machine->input.position_bytes, problem);
}

static bool take(Machine *machine, size_t size_bytes, void *bytes) {
    return pickle_input_take(&machine->input, size_bytes, bytes, machine->error);
}

static bool take_line(Machine *machine, char line[MAX_GLOBAL_PART_BYTES]) {
    for (int i = 0; i < MAX_GLOBAL_PART_BYTES; i++) {
        if (!take(machine, 1, &line[i]))
            return false;
        if (line[i] == '\n') {
            line[i] = '\0';
            return true;
        }
    }
    return damaged(machine, "a global's name does not end");
}

static bool append(PickleItems *items, PickleValue *value, Error *error) {
    if (!memory_reserve(&items->at, &items->capacity, items->count + 1, sizeof value, error))
        return false;
    items->at[items->count++] = value;
    return true;
}

static PickleValue *create(Machine *machine, PickleKind kind) {
    PickleValue *value = memory_alloc(1, sizeof *value, machine->error);
    if (!value || !append(&machine->pickle->owned, value, machine->error)) {
        free(value);
        return NULL;
    }
    value->kind = kind;
    return value;
}

static PickleValue *push_new(Machine *machine, PickleKind kind) {
    PickleValue *value = create(machine, kind);
    return value && append(&machine->stack, value, machine->error) ? value : NULL;
}

/* Whether the stack holds that many values above its last mark. */
static bool need(Machine *machine, size_t count) {
    size_t floor = machine->mark_count ? machine->marks[machine->mark_count - 1] : 0;
    return machine->stack.count >= floor + count || damaged(machine, "too few values");
}

static PickleValue *peek(const Machine *machine, size_t depth) {
    return machine->stack.at[machine->stack.count - 1 - depth];
}

static bool push_mark(Machine *machine) {
    if (machine->mark_count == MAX_MARKS)
        return damaged(machine, "nested too deeply");
    machine->marks[machine->mark_count++] = machine->stack.count;
    return true;
}

static bool pop_mark(Machine *machine, size_t *values_above) {
    if (machine->mark_count == 0)
        return damaged(machine, "a mark is missing");
    *values_above = machine->stack.count - machine->marks[--machine->mark_count];
    return true;
}

static bool pop_into(Machine *machine, PickleValue *container, size_t count) {
    for (size_t depth = count; depth-- > 0;)
        if (!append(&container->items, peek(machine, depth), machine->error))
            return false;
    machine->stack.count -= count;
    return true;
}

/* Replaces the top values with a new one that holds them. */
static bool wrap(Machine *machine, PickleKind kind, size_t count) {
    PickleValue *value = need(machine, count) ? create(machine, kind) : NULL;
    return value && pop_into(machine, value, count) &&
           append(&machine->stack, value, machine->error);
}

/* Moves the top values into the container below them. */
static bool extend(Machine *machine, PickleKind kind, size_t count) {
    if (!need(machine, count + 1))
        return false;
    if (peek(machine, count)->kind != kind || (kind == PICKLE_DICT && count % 2))
        return damaged(machine, "items do not suit their container");
    return pop_into(machine, peek(machine, count), count);
}

static bool push_integer(Machine *machine, int64_t integer) {
    PickleValue *value = push_new(machine, PICKLE_INTEGER);
    if (value)
        value->integer = integer;
    return value;
}

static bool push_long(Machine *machine, size_t size_bytes) {
    uint8_t bytes[UINT8_MAX];
    if (!take(machine, size_bytes, bytes))
        return false;
    if (size_bytes > sizeof(int64_t))
        return push_new(machine, PICKLE_IGNORED);
    int64_t integer = size_bytes && bytes[size_bytes - 1] & 0x80 ? -1 : 0;
    memcpy(&integer, bytes, size_bytes);
    return push_integer(machine, integer);
}

static bool push_string(Machine *machine, size_t size_bytes) {
    PickleValue *value = pickle_input_holds(&machine->input, size_bytes, machine->error)
                             ? push_new(machine, PICKLE_STRING)
                             : NULL;
    return value && (value->text = memory_alloc(size_bytes + 1, 1, machine->error)) &&
           take(machine, size_bytes, value->text);
}

static bool push_global(Machine *machine) {
    char module[MAX_GLOBAL_PART_BYTES], name[MAX_GLOBAL_PART_BYTES];
    if (!take_line(machine, module) || !take_line(machine, name))
        return false;
    PickleValue *value = push_new(machine, PICKLE_GLOBAL);
    if (!value || !(value->text = memory_printf(machine->error, "%s.%s", module, name)))
        return false;
    if (!machine->allows(value->text))
        return error_set(machine->error, STATUS_INVALID,
                         "the pickle asks for %s; only a state dict of plain tensors is accepted",
                         value->text);
    return true;
}

static bool reduce(Machine *machine) {
    if (!need(machine, 2))
        return false;
    const PickleValue *function = peek(machine, 1), *arguments = peek(machine, 0);
    if (function->kind != PICKLE_GLOBAL || arguments->kind != PICKLE_TUPLE)
        return damaged(machine, "a call needs a global and a tuple");
    if (strcmp(function->text, "collections.OrderedDict") != 0 || arguments->items.count > 0)
        return wrap(machine, PICKLE_CALL, 2);
    machine->stack.count -= 2;
    return push_new(machine, PICKLE_DICT);
}

/* A state dict's only attribute is _metadata, which holds no weights. */
static bool drop_attributes(Machine *machine) {
    if (!need(machine, 2))
        return false;
    machine->stack.count--;
    return peek(machine, 0)->kind == PICKLE_DICT || damaged(machine, "attributes on a non-dict");
}

/* Picklers number the memo in order, from 0 (Python 3) or 1 (Python 2). */
static bool memo_put(Machine *machine, size_t index) {
    if (!need(machine, 1))
        return false;
    if (index > machine->memo.count + 1)
        return damaged(machine, "a memo number is out of order");
    while (machine->memo.count <= index)
        if (!append(&machine->memo, NULL, machine->error))
            return false;
    machine->memo.at[index] = peek(machine, 0);
    return true;
}

static bool memo_get(Machine *machine, size_t index) {
    if (index >= machine->memo.count || !machine->memo.at[index])
        return damaged(machine, "a memo number is unknown");
    return append(&machine->stack, machine->memo.at[index], machine->error);
}

static bool stop(Machine *machine) {
    if (!need(machine, 1))
        return false;
    machine->pickle->root = peek(machine, 0);
    machine->pickle->end_bytes = machine->input.position_bytes;
    return true;
}

static bool execute(Machine *machine, uint8_t opcode, uint64_t argument) {
    size_t count;
    switch (opcode) {
    case PROTO:
        return argument <= 3 ||
               error_set(machine->error, STATUS_INVALID,
                         "pickle protocol %d is not supported; torch.save uses 2", (int)argument);
    case STOP:
        return stop(machine);
    case MARK:
        return push_mark(machine);
    case NONE:
    case BINFLOAT:
    case EMPTY_SET:
        return push_new(machine, PICKLE_IGNORED);
    case NEWFALSE:
    case NEWTRUE:
        return push_integer(machine, opcode == NEWTRUE);
    case BININT:
    case BININT1:
    case BININT2:
        return push_integer(machine, (int32_t)argument);
    case LONG1:
        return push_long(machine, argument);
    case BINUNICODE:
    case SHORT_BINSTRING:
        return push_string(machine, argument);
    case GLOBAL:
        return push_global(machine);
    case EMPTY_TUPLE:
        return push_new(machine, PICKLE_TUPLE);
    case EMPTY_LIST:
        return push_new(machine, PICKLE_LIST);
    case EMPTY_DICT:
        return push_new(machine, PICKLE_DICT);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return wrap(machine, PICKLE_TUPLE, opcode - TUPLE1 + 1);
    case TUPLE:
        return pop_mark(machine, &count) && wrap(machine, PICKLE_TUPLE, count);
    case APPEND:
        return extend(machine, PICKLE_LIST, 1);
    case APPENDS:
        return pop_mark(machine, &count) && extend(machine, PICKLE_LIST, count);
    case SETITEM:
        return extend(machine, PICKLE_DICT, 2);
    case SETITEMS:
        return pop_mark(machine, &count) && extend(machine, PICKLE_DICT, count);
    case BINPERSID:
        return wrap(machine, PICKLE_PERSISTENT, 1);
    case REDUCE:
        return reduce(machine);
    case BUILD:
        return drop_attributes(machine);
    case BINPUT:
    case LONG_BINPUT:
        return memo_put(machine, argument);
    case BINGET:
    case LONG_BINGET:
        return memo_get(machine, argument);
    default:
        return damaged(machine, "an opcode that no state dict uses");
    }
}

static bool run(Machine *machine) {
    for (int step = 0; step < MAX_STEPS; step++) {
        uint8_t opcode;
        uint64_t argument = 0;
        if (!take(machine, 1, &opcode) || !take(machine, ARGUMENT_BYTES[opcode], &argument) ||
            !execute(machine, opcode, argument))
            return false;
        if (opcode == STOP)
            return true;
    }
    return error_set(machine->error, STATUS_INVALID, "the pickle has over %d steps", MAX_STEPS);
}

bool pickle_read(Pickle *pickle, const WeightFile *file, uint64_t offset_bytes,
                 bool (*allows)(const char *global), Error *error) {
    *pickle = (Pickle){0};
    Machine machine = {pickle, {file, offset_bytes, offset_bytes}, allows, error};
    bool ok = run(&machine);
    free(machine.stack.at);
    free(machine.memo.at);
    return ok;
}

void pickle_free(Pickle *pickle) {
    for (size_t i = 0; i < pickle->owned.count; i++) {
        free(pickle->owned.at[i]->text);
        free(pickle->owned.at[i]->items.at);
        free(pickle->owned.at[i]);
    }
    free(pickle->owned.at);
    *pickle = (Pickle){0};
}

const PickleValue *pickle_item(const PickleValue *parent, size_t index, PickleKind kind) {
    if (!parent || index >= parent->items.count || parent->items.at[index]->kind != kind)
        return NULL;
    return parent->items.at[index];
}
