/* Version 1 of the protocol of `torsor serve`. docs/reference/protocol.md specifies it.
 *
 * Every field is at a multiple of its own size, so these structs have no hidden padding. They are the bytes on the
 * wire for a little-endian processor with IEEE 754 doubles. Nothing here depends on an operating system. */
#ifndef TORSOR_PROTOCOL_H
#define TORSOR_PROTOCOL_H

#include <stdint.h>

#define TORSOR_MAGIC 0x52535254u /* "TRSR" */
#define TORSOR_VERSION 1
#define TORSOR_PAGE_BYTES 1024

enum { /* A packet's type */
    TORSOR_HELLO = 1, TORSOR_WELCOME, TORSOR_DESCRIBE, TORSOR_DESCRIPTION, TORSOR_START,
    TORSOR_STATE, TORSOR_COMMAND, TORSOR_STOP, TORSOR_END
};
enum { TORSOR_LOCKSTEP = 1, TORSOR_BUSY = 2, TORSOR_REPLAY = 4 }; /* A welcome's flags */
enum { TORSOR_SAFE = 1 };                                         /* A state's flags */
enum { /* A command's fields */
    TORSOR_TORQUE = 1, TORSOR_TARGET = 2, TORSOR_TARGET_VELOCITY = 4, TORSOR_KP = 8, TORSOR_KD = 16, TORSOR_CONTROL = 32
};
enum { /* An end's reason */
    TORSOR_FINISHED = 1, TORSOR_STOPPED, TORSOR_INTERRUPTED, TORSOR_FAILED, TORSOR_DEPARTED, TORSOR_WRONG_VERSION
};

typedef struct { /* The whole of a START or a STOP */
    uint32_t magic;
    uint16_t version, type;
    uint64_t token, sequence;
} torsor_header;

typedef struct { /* A HELLO is one of these, with zeros after its header */
    torsor_header header;
    double period, watchdog;
    uint32_t flags, nq, nv, nu, ns, description_bytes, description_crc, reserved;
} torsor_welcome;

typedef struct { /* A DESCRIBE. In a DESCRIPTION, `count` bytes follow */
    torsor_header header;
    uint32_t offset, count;
} torsor_page;

typedef struct { /* Doubles follow: q[nq], v[nv], applied_torque[nv], sensors[ns] */
    torsor_header header;
    double time;
    uint64_t acknowledged;
    uint32_t flags, reserved;
} torsor_state;

typedef struct { /* Doubles follow, for each of the fields */
    torsor_header header;
    uint64_t answers;
    uint32_t fields, reserved;
} torsor_command;

typedef struct {
    torsor_header header;
    double time;
    uint32_t reason, reserved;
} torsor_end;

#endif
