// A PJRT plugin for tests, with two devices. It has XLA compile and run modules in
// another process, xla_server.py, and holds its caller to the rules of pjrt_c_api.h.
//
// Its client takes the options "python" and "server", which are paths, and "fail", the
// name of a call that is to fail. Destroying a client that has objects left is an error.

#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pjrt_c_api.h"

struct PJRT_Error { char *message; };
struct PJRT_Event { PJRT_Client *client; };
struct PJRT_Device { int id; };
struct PJRT_Executable { PJRT_Client *client; int64_t id, results; };
struct PJRT_LoadedExecutable { PJRT_Executable is; };

struct PJRT_Client {
  FILE *requests, *replies;
  pid_t server;
  char *fail;
  int objects;
  PJRT_Device devices[2], *addressable[2];
};

struct PJRT_Buffer {
  PJRT_Client *client;
  PJRT_Device *device;
  int64_t type, rank, *dims, bytes;
  char *data;
};

static PJRT_Error *error(const char *message) {
  PJRT_Error *e = malloc(sizeof *e);
  e->message = strdup(message);
  return e;
}

#define REQUIRE(condition) if (!(condition)) return error("mock: it is required that " #condition)
#define MAY_FAIL(client) if ((client)->fail && !strcmp((client)->fail, __func__)) return error("mock: told to fail")

// CALL defines a function of the API, and checks the size of its arguments.
#define CALL(name)                                                \
  static PJRT_Error *name(PJRT_##name##_Args *a);                 \
  static PJRT_Error *checked_##name(PJRT_##name##_Args *a) {      \
    REQUIRE(a->struct_size >= PJRT_##name##_Args_STRUCT_SIZE);    \
    return name(a);                                               \
  }                                                               \
  static PJRT_Error *name(__attribute__((unused)) PJRT_##name##_Args *a)

static void *create(PJRT_Client *c, size_t size) {
  c->objects++;
  PJRT_Client **object = calloc(1, size);
  *object = c; // every object starts with its client
  return object;
}

static PJRT_Error *destroy(void *object) {
  (*(PJRT_Client **)object)->objects--;
  free(object);
  return NULL;
}

static void put(PJRT_Client *c, int64_t n) { fwrite(&n, sizeof n, 1, c->requests); }

static void put_string(PJRT_Client *c, const char *data, int64_t n) {
  put(c, n);
  fwrite(data, 1, n, c->requests);
}

static void *get_bytes(PJRT_Client *c, size_t n) {
  void *data = calloc(n + 1, 1);
  if (fread(data, 1, n, c->replies) != n) abort();
  return data;
}

static int64_t get(PJRT_Client *c) {
  int64_t n;
  if (fread(&n, sizeof n, 1, c->replies) != 1) abort();
  return n;
}

static PJRT_Error *await_reply(PJRT_Client *c) {
  fflush(c->requests);
  char *message = get_bytes(c, get(c));
  PJRT_Error *e = *message ? error(message) : NULL;
  free(message);
  return e;
}

static char *option(PJRT_Client_Create_Args *a, const char *name) {
  for (const PJRT_NamedValue *o = a->create_options; o < a->create_options + a->num_options; o++)
    if (o->type == PJRT_NamedValue_kString && o->name_size == strlen(name) && !memcmp(o->name, name, o->name_size))
      return strndup(o->string_value, o->value_size);
  return NULL;
}

CALL(Client_Create) {
  char *argv[] = {option(a, "python"), "-B", option(a, "server"), NULL};
  int requests[2], replies[2];
  REQUIRE(argv[0] && argv[2] && !pipe2(requests, O_CLOEXEC) && !pipe2(replies, O_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, requests[0], 0);
  posix_spawn_file_actions_adddup2(&actions, replies[1], 1);
  PJRT_Client *c = a->client = calloc(1, sizeof *c);
  REQUIRE(!posix_spawnp(&c->server, argv[0], &actions, NULL, argv, environ));
  close(requests[0]);
  close(replies[1]);
  c->requests = fdopen(requests[1], "w");
  c->replies = fdopen(replies[0], "r");
  c->fail = option(a, "fail");
  for (int i = 0; i < 2; i++) {
    c->devices[i].id = i;
    c->addressable[i] = &c->devices[i];
  }
  return NULL;
}

CALL(Client_Destroy) {
  fclose(a->client->requests);
  fclose(a->client->replies);
  waitpid(a->client->server, NULL, 0);
  REQUIRE(a->client->objects == 0);
  free(a->client);
  return NULL;
}

CALL(Client_Compile) {
  PJRT_Client *c = a->client;
  MAY_FAIL(c);
  REQUIRE(a->program->format_size == 4 && !memcmp(a->program->format, "mlir", 4) && a->compile_options_size > 0);
  put(c, 1);
  put_string(c, a->program->code, a->program->code_size);
  PJRT_Error *e = await_reply(c);
  if (e) return e;
  a->executable = create(c, sizeof *a->executable);
  a->executable->is.id = get(c);
  a->executable->is.results = get(c);
  return NULL;
}

CALL(Client_BufferFromHostBuffer) {
  static const int sizes[] = {
    [PJRT_Buffer_Type_PRED] = 1, [PJRT_Buffer_Type_S32] = 4, [PJRT_Buffer_Type_S64] = 8, [PJRT_Buffer_Type_F32] = 4,
    [PJRT_Buffer_Type_F64] = 8, [PJRT_Buffer_Type_C64] = 8, [PJRT_Buffer_Type_C128] = 16,
  };
  if (a->client->objects > 2) MAY_FAIL(a->client); // so that an earlier buffer must be freed
  REQUIRE(a->type <= PJRT_Buffer_Type_C128 && sizes[a->type] && a->data && a->device && !a->num_byte_strides && !a->device_layout);
  PJRT_Buffer *b = a->buffer = create(a->client, sizeof *b);
  *b = (PJRT_Buffer){a->client, a->device, a->type, a->num_dims, calloc(a->num_dims + 1, 8), sizes[a->type], NULL};
  for (int i = 0; i < b->rank; i++) b->bytes *= b->dims[i] = a->dims[i];
  b->data = memcpy(malloc(b->bytes + 1), a->data, b->bytes);
  a->done_with_host_buffer = create(a->client, sizeof(PJRT_Event));
  return NULL;
}

CALL(LoadedExecutable_Execute) {
  PJRT_Client *c = a->executable->is.client;
  MAY_FAIL(c);
  REQUIRE(a->num_devices == 1 && a->execute_device && a->options);
  for (size_t i = 0; i < a->num_args; i++) REQUIRE(a->argument_lists[0][i]->device == a->execute_device);
  put(c, 2);
  put(c, a->executable->is.id);
  put(c, a->num_args);
  for (size_t i = 0; i < a->num_args; i++) {
    PJRT_Buffer *b = a->argument_lists[0][i];
    put(c, b->type);
    put(c, b->rank);
    fwrite(b->dims, 8, b->rank, c->requests);
    put_string(c, b->data, b->bytes);
  }
  PJRT_Error *e = await_reply(c);
  if (e) return e;
  for (int64_t i = 0, n = get(c); i < n; i++) {
    PJRT_Buffer *b = a->output_lists[0][i] = create(c, sizeof *b);
    b->client = c, b->device = a->execute_device;
    b->type = get(c);
    b->dims = get_bytes(c, 8 * (b->rank = get(c)));
    b->data = get_bytes(c, b->bytes = get(c));
  }
  if (a->device_complete_events) a->device_complete_events[0] = create(c, sizeof(PJRT_Event));
  return NULL;
}

CALL(Buffer_ToHostBuffer) {
  PJRT_Buffer *b = a->src;
  MAY_FAIL(b->client);
  REQUIRE(a->dst && a->dst_size >= (size_t)b->bytes);
  for (int i = 0; a->host_layout && i < b->rank; i++) REQUIRE(a->host_layout->tiled.minor_to_major[i] == b->rank - 1 - i);
  memcpy(a->dst, b->data, b->bytes);
  a->event = create(b->client, sizeof(PJRT_Event));
  return NULL;
}

CALL(Buffer_Destroy) {
  free(a->buffer->dims);
  free(a->buffer->data);
  return destroy(a->buffer);
}

CALL(LoadedExecutable_GetExecutable) {
  a->executable = create(a->loaded_executable->is.client, sizeof *a->executable);
  *a->executable = a->loaded_executable->is;
  return NULL;
}

CALL(Plugin_Initialize) { return NULL; }
CALL(Plugin_Attributes) { a->attributes = NULL, a->num_attributes = 0; return NULL; }
CALL(Error_GetCode) { a->code = PJRT_Error_Code_INTERNAL; return NULL; }
CALL(Event_Await) { return NULL; }
CALL(Event_Destroy) { return destroy(a->event); }
CALL(Client_PlatformName) { a->platform_name = "mock", a->platform_name_size = 4; return NULL; }
CALL(Client_PlatformVersion) { a->platform_version = "1", a->platform_version_size = 1; return NULL; }
CALL(Client_ProcessIndex) { a->process_index = 0; return NULL; }
CALL(Client_AddressableDevices) { a->addressable_devices = a->client->addressable, a->num_addressable_devices = 2; return NULL; }
CALL(Device_IsAddressable) { a->is_addressable = true; return NULL; }
CALL(Device_LocalHardwareId) { a->local_hardware_id = a->device->id; return NULL; }
CALL(LoadedExecutable_Destroy) { return destroy(a->executable); }
CALL(Executable_Destroy) { return destroy(a->executable); }
CALL(Executable_Name) { a->executable_name = "main", a->executable_name_size = 4; return NULL; }
CALL(Executable_NumOutputs) { a->num_outputs = a->executable->results; return NULL; }
CALL(Executable_GetCompiledMemoryStats) { return NULL; }
CALL(Buffer_ElementType) { a->type = a->buffer->type; return NULL; }
CALL(Buffer_Dimensions) { a->dims = a->buffer->dims, a->num_dims = a->buffer->rank; return NULL; }

static void error_message(PJRT_Error_Message_Args *a) { a->message_size = strlen(a->message = a->error->message); }

static void error_destroy(PJRT_Error_Destroy_Args *a) {
  free(a->error->message);
  free(a->error);
}

#define ENTRY(name) .PJRT_##name = checked_##name

const PJRT_Api *GetPjrtApi(void) {
  static const PJRT_Api api = {
    .struct_size = PJRT_Api_STRUCT_SIZE,
    .pjrt_api_version = {PJRT_Api_Version_STRUCT_SIZE, NULL, PJRT_API_MAJOR, PJRT_API_MINOR},
    .PJRT_Error_Message = error_message, .PJRT_Error_Destroy = error_destroy, ENTRY(Error_GetCode),
    ENTRY(Plugin_Initialize), ENTRY(Plugin_Attributes), ENTRY(Event_Await), ENTRY(Event_Destroy),
    ENTRY(Client_Create), ENTRY(Client_Destroy), ENTRY(Client_PlatformName), ENTRY(Client_PlatformVersion),
    ENTRY(Client_ProcessIndex), ENTRY(Client_AddressableDevices), ENTRY(Client_Compile), ENTRY(Client_BufferFromHostBuffer),
    ENTRY(Device_IsAddressable), ENTRY(Device_LocalHardwareId),
    ENTRY(LoadedExecutable_GetExecutable), ENTRY(LoadedExecutable_Execute), ENTRY(LoadedExecutable_Destroy),
    ENTRY(Executable_Name), ENTRY(Executable_NumOutputs), ENTRY(Executable_GetCompiledMemoryStats), ENTRY(Executable_Destroy),
    ENTRY(Buffer_ElementType), ENTRY(Buffer_Dimensions), ENTRY(Buffer_ToHostBuffer), ENTRY(Buffer_Destroy),
  };
  return &api;
}
