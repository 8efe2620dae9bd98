/* Runs an exported controller against `torsor serve`. It allocates nothing, and only `transmit`, `receive`, `now` and
 * `main` need POSIX.
 *
 *     python export.py && cc -std=c99 -O2 client.c controller.c -lm -o client
 *     ./client 127.0.0.1 47470
 */
#define _POSIX_C_SOURCE 200809L
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "torsor_protocol.h"

/* What the controller was exported for. */
enum { NQ = 6, NV = 6, NSTATE = 6 };
static const char *const POSITIONS[NQ] = {"pan", "shoulder", "elbow", "wrist_roll", "wrist_pitch", "tool_roll"};
void controller(const double *t, const double *q, const double *v, const double *state, double *torque, double *next);

/* Seconds until it asks again, gives a run up, and gives up on a plant that may still be compiling. */
static const double RETRY = 0.05, PATIENCE = 10.0, FIRST_PATIENCE = 120.0;

typedef union { /* Readings past these are the sensors', which this controller does without. */
    torsor_header header;
    torsor_welcome welcome;
    torsor_end end;
    struct { torsor_page head; char bytes[TORSOR_PAGE_BYTES]; } page;
    struct { torsor_state head; double q[NQ], v[NV]; } state;
} packet;

static int udp;
static torsor_welcome plant;

static void fail(const char *why) {
    fprintf(stderr, "client: %s\n", why);
    exit(1);
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

static void transmit(const void *bytes, size_t size) { (void)send(udp, bytes, size, 0); /* A failure is a loss. */ }

/* The size of the next datagram, or 0 if none comes by the deadline. An error is only news of an earlier loss. */
static size_t receive(packet *in, double deadline) {
    for (;;) {
        struct pollfd wait = {udp, POLLIN, 0};
        double left = deadline - now();
        if (poll(&wait, 1, left > 0 ? (int)(1000 * left) + 1 : 0) <= 0) return 0;
        ssize_t size = recv(udp, in, sizeof *in, 0);
        if (size > 0) return (size_t)size;
    }
}

static torsor_header header(uint16_t type, uint64_t sequence) {
    torsor_header made = {TORSOR_MAGIC, TORSOR_VERSION, type, plant.header.token, sequence};
    return made;
}

/* Waits for a packet of this type whose sequence number is at least `least`, or for the end. */
static int expect(packet *in, uint16_t type, uint64_t least, double deadline) {
    size_t size;
    while ((size = receive(in, deadline)) != 0) {
        if (size < sizeof in->header || in->header.magic != TORSOR_MAGIC) continue;
        if (in->header.version != TORSOR_VERSION) fail("the plant speaks another version of the protocol");
        if (type != TORSOR_WELCOME && in->header.token != plant.header.token) continue;
        if (type == TORSOR_STATE && in->header.type == TORSOR_END && size >= sizeof in->end) return 1;
        size_t needed = type == TORSOR_STATE     ? sizeof in->state
                        : type == TORSOR_WELCOME ? sizeof in->welcome
                                                 : sizeof in->page.head + in->page.head.count;
        if (in->header.type == type && in->header.sequence >= least && size >= needed) return 1;
    }
    return 0;
}

/* Reads the description a page at a time: NV efforts, the robot's name, and then the names of the positions. */
static int check_names(void) {
    packet in;
    size_t letter = 0;
    int name = -1;
    if (plant.nq != NQ || plant.nv != NV) fail("the plant's robot is not of the size that the controller is for");
    for (uint32_t offset = 8 * NV; name < NQ; offset += in.page.head.count) {
        torsor_page request = {header(TORSOR_DESCRIBE, offset), offset, TORSOR_PAGE_BYTES};
        transmit(&request, sizeof request);
        if (!expect(&in, TORSOR_DESCRIPTION, offset, now() + RETRY) || in.page.head.offset != offset) return 0;
        if (in.page.head.count == 0) fail("the plant's description is cut short");
        for (uint32_t k = 0; k < in.page.head.count && name < NQ; k++) {
            char c = in.page.bytes[k];
            if (name >= 0 && c != POSITIONS[name][letter++]) fail("the plant's joints are not the controller's");
            if (c == '\0') name++, letter = 0;
        }
    }
    return 1;
}

/* HELLO, the names, and START, over again until the first state comes. So it outwaits a plant that is not up yet, or
 * that still counts on this program's last run. */
static void join(packet *in) {
    for (double start = now(); now() - start < FIRST_PATIENCE;) {
        memset(&plant, 0, sizeof plant);
        plant.header = header(TORSOR_HELLO, 0);
        transmit(&plant, sizeof plant);
        if (!expect(in, TORSOR_WELCOME, 0, now() + RETRY)) continue;
        plant = in->welcome;
        if (!check_names()) continue;
        torsor_header request = header(TORSOR_START, 0);
        transmit(&request, sizeof request);
        if (expect(in, TORSOR_STATE, 0, now() + RETRY + plant.period)) return;
    }
    fail("the plant does not answer, or has another controller");
}

static uint32_t control(void) {
    struct { torsor_command head; double torque[NV]; } out;
    double state[NSTATE] = {0};
    packet in, newer;
    join(&in);
    for (uint64_t sequence = 1; in.header.type == TORSOR_STATE; sequence++) {
        torsor_command head = {header(TORSOR_COMMAND, sequence), in.header.sequence, TORSOR_TORQUE, 0};
        double start = now();
        out.head = head;
        controller(&in.state.head.time, in.state.q, in.state.v, state, out.torque, state);
        do { /* Sending it again also asks again for a state that was lost. */
            if (now() - start > PATIENCE) fail("the plant has gone quiet");
            transmit(&out, sizeof out);
        } while (!expect(&in, TORSOR_STATE, head.answers + 1, now() + RETRY + plant.period));
        while (!(plant.flags & TORSOR_LOCKSTEP) && in.header.type == TORSOR_STATE &&
               expect(&newer, TORSOR_STATE, in.header.sequence + 1, 0.0))
            in = newer; /* By the wall clock, only the newest state matters. */
    }
    printf("The run ended at %g s.\n", in.end.time);
    return in.end.reason;
}

int main(int argc, char **argv) {
    struct addrinfo wanted, *found;
    if (argc != 3) fail("give the plant's host and port");
    memset(&wanted, 0, sizeof wanted);
    wanted.ai_family = AF_INET;
    wanted.ai_socktype = SOCK_DGRAM;
    if (getaddrinfo(argv[1], argv[2], &wanted, &found) != 0) fail("that is no host and port");
    udp = socket(found->ai_family, found->ai_socktype, 0);
    if (udp < 0 || connect(udp, found->ai_addr, found->ai_addrlen) != 0) fail("the plant cannot be reached");
    freeaddrinfo(found);
    return control() > TORSOR_INTERRUPTED;
}
