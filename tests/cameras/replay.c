/* A GenTL producer with one camera that looks at pictures on disk. For tests; it uses no network.
 *
 * It is steered through files in the folder that it is loaded from (see replay.py):
 *   pictures.ppm   what the camera sees, one picture after another, in a loop
 *   replay.xml     the camera's nodes, which map to `registers` below
 *   any knob       a file holding a number; a missing file is 0
 *
 * A thread plays the sensor, so that frames are exposed and pile up whether or not anybody fetches them.
 * Like many real producers it hands out the oldest frame first, and loses new ones when its queue is full.
 * The numbers in the enums are those of the GenTL standard.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

typedef void *Handle;
typedef int32_t Status;
enum { OK = 0, NOT_IMPLEMENTED = -1003, IN_USE = -1004, IO_ERROR = -1010, TIMED_OUT = -1011,
       NOT_AVAILABLE = -1014, TOO_SMALL = -1016 };

/* Only the addresses matter: they are the handles. */
static char the_system, the_interface, the_device, the_camera, the_stream, the_event;

/* ---- Knobs and time ---- */

static const char *beside_library(const char *name, char path[PATH_MAX]) {
    Dl_info library;
    char file[PATH_MAX];
    dladdr(&the_system, &library);
    snprintf(file, sizeof file, "%s", library.dli_fname);
    snprintf(path, PATH_MAX, "%s/%s", dirname(file), name);
    return path;
}

static int knob(const char *name) {
    char path[PATH_MAX];
    int value = 0;
    FILE *file = fopen(beside_library(name, path), "r");
    if (!file) return 0;
    if (fscanf(file, "%d", &value) != 1) value = 0;
    fclose(file);
    return value;
}

static void fail_if_told(void) {
    if (knob("crash")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        abort();
    }
    if (knob("hang"))
        for (;;) pause();
}

static uint64_t now_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000ull + now.tv_nsec / 1000;
}

/* The camera's clock has its own zero and its own rate. */
static uint64_t camera_ticks(void) { return now_us() * 125 + 987654321; }

/* ---- The camera's registers, 8 bytes each, in the order of their addresses in replay.xml ---- */

static struct {
    _Atomic int64_t sensor_width, sensor_height, width, height, offset_x, offset_y, pixel_format;
    _Atomic int64_t exposure_us, gain_db, reverse_x, acquiring;
    _Atomic int64_t has_trigger, trigger_on, trigger_from_line, software_trigger;
    _Atomic int64_t has_clock, latch, latched_ticks, red_ratio, blue_ratio;
} registers;

enum { MONO8 = 0x01080001, MONO12 = 0x01100005, BAYER_RG8 = 0x01080009, BAYER_RG12P = 0x010C0059,
       RGB8 = 0x02180014, YUV422 = 0x02100032 };

static int bits_per_pixel(void) { return registers.pixel_format >> 16 & 0xFF; }
static size_t padding;
static size_t line_bytes(void) { return (registers.width * bits_per_pixel() + 7) / 8 + padding; }
static size_t frame_bytes(void) { return line_bytes() * registers.height; }

/* ---- Pictures ---- */

typedef struct { int width, height; uint8_t *rgb; } Picture;

/* The picture at *position in the file, or the first if there is none. The caller frees rgb. */
static Picture load_picture(long *position) {
    char path[PATH_MAX];
    Picture picture = {0};
    FILE *file = fopen(beside_library("pictures.ppm", path), "rb");
    if (!file) return picture;
    for (int attempt = 0; attempt < 2 && !picture.rgb; attempt++) {
        fseek(file, attempt ? 0 : *position, SEEK_SET);
        if (fscanf(file, "P6 %d %d 255%*c", &picture.width, &picture.height) != 2) continue;
        size_t size = 3ul * picture.width * picture.height;
        picture.rgb = malloc(size);
        if (fread(picture.rgb, 1, size, file) != size) abort();
        *position = ftell(file);
    }
    fclose(file);
    return picture;
}

static void encode_pixel(uint8_t *line, int x, int y, const uint8_t rgb[3]) {
    int grey = rgb[1], mosaic = rgb[x % 2 + y % 2];
    switch (registers.pixel_format) {
    case MONO8: line[x] = grey; break;
    case BAYER_RG8: line[x] = mosaic; break;
    case RGB8: memcpy(line + 3 * x, rgb, 3); break;
    case MONO12: line[2 * x] = grey << 4; line[2 * x + 1] = grey >> 4; break;
    case BAYER_RG12P:
        if (x % 2 == 0) { line[x / 2 * 3] = mosaic << 4; line[x / 2 * 3 + 1] = mosaic >> 4; }
        else line[x / 2 * 3 + 2] = mosaic;
    }
}

static void encode_frame(uint8_t *frame, Picture picture) {
    memset(frame, 0xAB, frame_bytes());
    for (int y = 0; y < registers.height && y + registers.offset_y < picture.height; y++) {
        uint8_t *line = frame + y * line_bytes();
        const uint8_t *row = picture.rgb + 3ul * picture.width * (y + registers.offset_y);
        for (int x = 0; x < registers.width && x + registers.offset_x < picture.width; x++) {
            int column = x + registers.offset_x;
            encode_pixel(line, x, y, row + 3 * (registers.reverse_x ? picture.width - 1 - column : column));
        }
    }
}

/* ---- Buffers and the sensor's thread ---- */

typedef struct {
    void *memory, *user_data;
    size_t size;
    enum { WITH_CLIENT, EMPTY, FILLED } state;
    uint64_t frame_id, timestamp;
    bool incomplete;
} Buffer;

enum { MAX_BUFFERS = 16 };
static Buffer buffers[MAX_BUFFERS];
static pthread_mutex_t buffers_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_t sensor;
static atomic_bool streaming;

/* With the lock held: the buffer in this state that has the oldest frame. */
static Buffer *oldest(unsigned state) {
    Buffer *found = NULL;
    for (Buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++)
        if (buffer->state == state && (!found || buffer->frame_id < found->frame_id)) found = buffer;
    return found;
}

static bool triggered(int *pulses_seen) {
    if (!registers.acquiring || knob("unplugged")) return false;
    if (!registers.trigger_on || knob("ignore_trigger_mode")) return true;
    if (!registers.trigger_from_line) return atomic_exchange(&registers.software_trigger, 0);
    int before = *pulses_seen;
    return (*pulses_seen = knob("pulses")) != before;
}

static void *run_sensor(void *pulses_at_start) {
    long position = 0;
    int pulses_seen = (intptr_t)pulses_at_start;
    for (uint64_t frame_id = 1; streaming; usleep(1000)) {
        if (!triggered(&pulses_seen)) continue;
        uint64_t timestamp = registers.has_clock ? camera_ticks() : 0;
        Picture picture = load_picture(&position);
        uint64_t due = now_us() + registers.exposure_us + 1000ull * knob("transit_ms");
        while (streaming && now_us() < due) usleep(1000);

        pthread_mutex_lock(&buffers_lock);
        Buffer *buffer = oldest(EMPTY);
        if (streaming && buffer && buffer->size >= frame_bytes() && !knob("lose_frames")) {
            int every = knob("incomplete_every");
            buffer->incomplete = every && frame_id % every == 0;
            if (buffer->incomplete) memset(buffer->memory, 0xAB, buffer->size);
            else encode_frame(buffer->memory, picture);
            buffer->frame_id = frame_id;
            buffer->timestamp = timestamp;
            buffer->state = FILLED;
        }
        pthread_mutex_unlock(&buffers_lock);
        free(picture.rgb);
        frame_id++;
    }
    return NULL;
}

/* ---- Answers to GenTL's many "get info" calls ---- */

enum { STRING = 1, INT32 = 5, UINT32 = 6, UINT64 = 8, POINTER = 10, BOOL8 = 11, SIZE = 12 };

static Status answer(int32_t *type, void *out, size_t *size, int32_t kind, const void *value, size_t length) {
    if (type) *type = kind;
    if (out && *size < length) return TOO_SMALL;
    if (out) memcpy(out, value, length);
    *size = length;
    return OK;
}

#define QUERY int32_t question, int32_t *type, void *out, size_t *size
#define TEXT(text) answer(type, out, size, STRING, text, strlen(text) + 1)
#define VALUE(kind, c_type, value) answer(type, out, size, kind, &(c_type){value}, sizeof(c_type))

static Status name(const char *text, char *out, size_t *size) {
    return answer(NULL, out, size, STRING, text, strlen(text) + 1);
}

/* ---- Library, system and interface ---- */

Status GCInitLib(void) { return OK; }
Status GCCloseLib(void) { return OK; }
Status GCGetLastError(Status *code, char *out, size_t *size) { *code = OK; return name("replay", out, size); }
Status GCGetInfo(QUERY) {
    enum { TRANSPORT = 4, ENCODING = 8, GENTL_MAJOR = 9, GENTL_MINOR = 10 };
    switch (question) {
    case TRANSPORT: return TEXT("Custom");
    case ENCODING: return VALUE(INT32, int32_t, 0);
    case GENTL_MAJOR: return VALUE(UINT32, uint32_t, 1);
    case GENTL_MINOR: return VALUE(UINT32, uint32_t, 5);
    default: return TEXT("Replay");
    }
}

Status TLOpen(Handle *system) { fail_if_told(); *system = &the_system; return OK; }
Status TLClose(Handle system) { return OK; }
Status TLGetInfo(Handle system, QUERY) { return GCGetInfo(question, type, out, size); }
Status TLUpdateInterfaceList(Handle system, bool *changed, uint64_t timeout_ms) { return OK; }
Status TLGetNumInterfaces(Handle system, uint32_t *count) { *count = 1; return OK; }
Status TLGetInterfaceID(Handle system, uint32_t index, char *out, size_t *size) { return name("disk", out, size); }
Status TLOpenInterface(Handle system, const char *id, Handle *opened) { *opened = &the_interface; return OK; }

Status IFGetInfo(Handle interface, QUERY) {
    enum { TRANSPORT = 2 };
    return question == TRANSPORT ? TEXT("Custom") : TEXT("disk");
}
Status TLGetInterfaceInfo(Handle system, const char *id, QUERY) { return IFGetInfo(NULL, question, type, out, size); }
Status IFClose(Handle interface) { return OK; }
Status IFGetParentTL(Handle interface, Handle *system) { *system = &the_system; return OK; }
Status IFUpdateDeviceList(Handle interface, bool *changed, uint64_t timeout_ms) { return OK; }
Status IFGetNumDevices(Handle interface, uint32_t *count) { *count = !knob("unplugged"); return OK; }
Status IFGetDeviceID(Handle interface, uint32_t index, char *out, size_t *size) { return name("replay", out, size); }

/* ---- Device ---- */

Status DevGetInfo(Handle device, QUERY) {
    enum { ID, VENDOR, MODEL, TRANSPORT, DISPLAY_NAME, ACCESS, USER_NAME, SERIAL };
    enum { READ_WRITE = 1, BUSY = 4 };
    char serial[16];
    snprintf(serial, sizeof serial, "%d", 1000 + knob("other_serial"));
    switch (question) {
    case ID: case MODEL: case DISPLAY_NAME: return TEXT("replay");
    case VENDOR: return TEXT("microdet");
    case TRANSPORT: return TEXT("Custom");
    case ACCESS: return VALUE(INT32, int32_t, knob("busy") ? BUSY : READ_WRITE);
    case SERIAL: return TEXT(serial);
    default: return NOT_AVAILABLE;
    }
}
Status IFGetDeviceInfo(Handle interface, const char *id, QUERY) { return DevGetInfo(NULL, question, type, out, size); }

/* Opening is a power cycle: every setting is back at its default. */
Status IFOpenDevice(Handle interface, const char *id, int32_t access, Handle *opened) {
    if (knob("busy")) return IN_USE;
    Picture first = load_picture(&(long){0});
    if (!first.rgb) return IO_ERROR;
    free(first.rgb);
    memset(&registers, 0, sizeof registers);
    registers.sensor_width = registers.width = first.width;
    registers.sensor_height = registers.height = first.height;
    registers.pixel_format = knob("starts_in_yuv") ? YUV422 : RGB8;
    registers.exposure_us = 20000;
    registers.has_trigger = !knob("no_trigger");
    registers.has_clock = !knob("no_clock");
    padding = knob("padding");
    *opened = &the_device;
    return OK;
}
Status DevClose(Handle device) { return OK; }
Status DevGetParentIF(Handle device, Handle *interface) { *interface = &the_interface; return OK; }
Status DevGetPort(Handle device, Handle *port) { *port = &the_camera; return OK; }
Status DevGetNumDataStreams(Handle device, uint32_t *count) { *count = 1; return OK; }
Status DevGetDataStreamID(Handle device, uint32_t index, char *out, size_t *size) { return name("frames", out, size); }
Status DevOpenDataStream(Handle device, const char *id, Handle *opened) { *opened = &the_stream; return OK; }

/* ---- Ports. harvesters wants nodes from every module, so all answer as the camera does ---- */

Status GCGetPortInfo(Handle port, QUERY) {
    enum { TRANSPORT = 3, LITTLE_ENDIAN_ = 5, BIG_ENDIAN_, READABLE, WRITABLE, UNAVAILABLE, UNIMPLEMENTED };
    switch (question) {
    case TRANSPORT: return TEXT("Custom");
    case LITTLE_ENDIAN_: case READABLE: case WRITABLE: return VALUE(BOOL8, bool, true);
    case BIG_ENDIAN_: case UNAVAILABLE: case UNIMPLEMENTED: return VALUE(BOOL8, bool, false);
    default: return TEXT("Device");
    }
}
Status GCGetNumPortURLs(Handle port, uint32_t *count) { *count = 1; return OK; }
Status GCGetPortURLInfo(Handle port, uint32_t index, QUERY) {
    enum { URL, LAST_VERSION_NUMBER = 5 };
    char path[PATH_MAX], url[PATH_MAX + 8];
    snprintf(url, sizeof url, "file://%s", beside_library("replay.xml", path));
    if (question == URL) return TEXT(url);
    return question <= LAST_VERSION_NUMBER ? VALUE(INT32, int32_t, 1) : NOT_AVAILABLE;
}
Status GCGetPortURL(Handle port, char *out, size_t *size) { return GCGetPortURLInfo(port, 0, 0, NULL, out, size); }

static _Atomic int64_t *register_at(uint64_t address, size_t size) {
    fail_if_told();
    if (knob("unplugged") || size != 8 || address % 8 || address >= sizeof registers) return NULL;
    return &registers.sensor_width + address / 8;
}
Status GCReadPort(Handle port, uint64_t address, void *out, size_t *size) {
    _Atomic int64_t *source = register_at(address, *size);
    if (!source) return IO_ERROR;
    memcpy(out, &(int64_t){*source}, 8);
    return OK;
}
Status GCWritePort(Handle port, uint64_t address, const void *in, size_t *size) {
    _Atomic int64_t *target = register_at(address, *size);
    int64_t value;
    if (!target) return IO_ERROR;
    memcpy(&value, in, 8);
    if (target == &registers.latch) registers.latched_ticks = camera_ticks();
    else *target = value;
    return OK;
}

/* ---- Stream ---- */

Status DSClose(Handle stream) { return OK; }
Status DSGetParentDev(Handle stream, Handle *device) { *device = &the_device; return OK; }
Status DSGetInfo(Handle stream, QUERY) {
    enum { ID, PAYLOAD_SIZE = 7, DEFINES_PAYLOAD_SIZE = 9, TRANSPORT = 10, MIN_BUFFERS = 12 };
    switch (question) {
    case ID: return TEXT("frames");
    case PAYLOAD_SIZE: return VALUE(SIZE, size_t, frame_bytes());
    case DEFINES_PAYLOAD_SIZE: return VALUE(BOOL8, bool, true);
    case TRANSPORT: return TEXT("Custom");
    case MIN_BUFFERS: return VALUE(SIZE, size_t, 1);
    default: return NOT_AVAILABLE;
    }
}

Status DSStartAcquisition(Handle stream, int32_t flags, uint64_t count) {
    registers.software_trigger = 0;
    streaming = true;
    return pthread_create(&sensor, NULL, run_sensor, (void *)(intptr_t)knob("pulses")) ? IO_ERROR : OK;
}
Status DSStopAcquisition(Handle stream, int32_t flags) {
    if (atomic_exchange(&streaming, false)) pthread_join(sensor, NULL);
    return OK;
}

/* These three are called only while the sensor's thread is stopped. */
Status DSAnnounceBuffer(Handle stream, void *memory, size_t size, void *user_data, Handle *announced) {
    for (Buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++)
        if (!buffer->memory) {
            *buffer = (Buffer){.memory = memory, .user_data = user_data, .size = size};
            *announced = buffer;
            return OK;
        }
    return NOT_AVAILABLE;
}
Status DSRevokeBuffer(Handle stream, Buffer *buffer, void **memory, void **user_data) {
    if (memory) *memory = buffer->memory;
    if (user_data) *user_data = buffer->user_data;
    *buffer = (Buffer){0};
    return OK;
}
Status DSFlushQueue(Handle stream, int32_t operation) {
    for (int index = 0; index < MAX_BUFFERS; index++) buffers[index].state = WITH_CLIENT;
    return OK;
}

Status DSQueueBuffer(Handle stream, Buffer *buffer) {
    pthread_mutex_lock(&buffers_lock);
    /* Spoil it at once, so that a client which reads after requeueing is caught. */
    memset(buffer->memory, 0xCD, buffer->size);
    buffer->state = EMPTY;
    pthread_mutex_unlock(&buffers_lock);
    return OK;
}

Status DSGetBufferInfo(Handle stream, Buffer *buffer, QUERY) {
    enum { BASE, CAPACITY, USER_DATA, TIMESTAMP, INCOMPLETE = 7, TRANSPORT, FILLED_SIZE, WIDTH, HEIGHT,
           X_PADDING = 14, FRAME_ID = 16, PAYLOAD_TYPE = 19, PIXEL_FORMAT };
    enum { IMAGE_PAYLOAD = 1 };
    switch (question) {
    case BASE: return VALUE(POINTER, void *, buffer->memory);
    case CAPACITY: return VALUE(SIZE, size_t, buffer->size);
    case USER_DATA: return VALUE(POINTER, void *, buffer->user_data);
    case TIMESTAMP: return VALUE(UINT64, uint64_t, buffer->timestamp);
    case INCOMPLETE: return VALUE(BOOL8, bool, buffer->incomplete);
    case TRANSPORT: return TEXT("Custom");
    case FILLED_SIZE: return VALUE(SIZE, size_t, frame_bytes());
    case WIDTH: return VALUE(SIZE, size_t, registers.width);
    case HEIGHT: return VALUE(SIZE, size_t, registers.height);
    case X_PADDING: return VALUE(SIZE, size_t, padding);
    case FRAME_ID: return VALUE(UINT64, uint64_t, buffer->frame_id);
    case PAYLOAD_TYPE: return VALUE(SIZE, size_t, IMAGE_PAYLOAD);
    case PIXEL_FORMAT: return VALUE(UINT64, uint64_t, registers.pixel_format);
    default: return NOT_AVAILABLE;
    }
}

/* ---- The one event: a new buffer ---- */

typedef struct { Buffer *buffer; void *user_data; } NewBuffer;

Status GCRegisterEvent(Handle module, int32_t kind, Handle *event) {
    enum { NEW_BUFFER = 1 };
    *event = &the_event;
    return module == &the_stream && kind == NEW_BUFFER ? OK : NOT_IMPLEMENTED;
}
Status GCUnregisterEvent(Handle module, int32_t kind) { return OK; }
Status EventFlush(Handle event) { return OK; }
Status EventKill(Handle event) { return OK; }
Status EventGetInfo(Handle event, QUERY) {
    enum { KIND, MAX_SIZE = 3, MAX_INFO_SIZE = 4 };
    if (question == KIND) return VALUE(INT32, int32_t, 1);
    return VALUE(SIZE, size_t, question == MAX_SIZE || question == MAX_INFO_SIZE ? sizeof(NewBuffer) : 0);
}
Status EventGetData(Handle event, NewBuffer *out, size_t *size, uint64_t timeout_ms) {
    fail_if_told();
    for (uint64_t deadline = now_us() + 1000 * timeout_ms;; usleep(1000)) {
        pthread_mutex_lock(&buffers_lock);
        Buffer *buffer = oldest(FILLED);
        if (buffer) buffer->state = WITH_CLIENT;
        pthread_mutex_unlock(&buffers_lock);
        if (buffer) {
            *out = (NewBuffer){buffer, buffer->user_data};
            *size = sizeof *out;
            return OK;
        }
        if (now_us() >= deadline) return TIMED_OUT;
    }
}

/* ---- Calls that must exist for the library to load ---- */

#define UNUSED(call) Status call(void) { return NOT_IMPLEMENTED; }
UNUSED(DSAllocAndAnnounceBuffer) UNUSED(DSAnnounceCompositeBuffer) UNUSED(DSGetBufferChunkData)
UNUSED(DSGetBufferID) UNUSED(DSGetBufferInfoStacked) UNUSED(DSGetBufferPartInfo)
UNUSED(DSGetBufferPartInfoStacked) UNUSED(DSGetBufferSegmentInfo) UNUSED(DSGetFlowInfo)
UNUSED(DSGetNumBufferParts) UNUSED(DSGetNumBufferSegments) UNUSED(DSGetNumFlows)
UNUSED(EventGetDataInfo) UNUSED(GCReadPortStacked) UNUSED(GCWritePortStacked)
