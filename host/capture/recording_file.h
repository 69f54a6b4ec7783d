/* The file of a recording under way, with all that it says about the device and the run. */
#pragma once

#include "host/capture/intake.h"
#include "host/capture/kernel.h"
#include "host/capture/run.h"

/* A run that a collector made earlier, of which the device as it is now says nothing. */
typedef struct {
    const AgentInfo *info;
    int64_t unix_seconds;
    const char *tag;
} RecordingPast;

/* The device, the past and the plan must outlive the file. */
typedef struct {
    const char *path;
    Device *device;
    const RecordingPast *past; /* NULL for a run under way */
    const RunPlan *plan;
    const KernelCapture *kernel; /* without an id if there are no kernel symbols */
    const char *kernel_problem;
    char **command_line;
    uint64_t size_limit;
} RecordingSetup;

typedef struct {
    Device *device;
    const RecordingPast *past; /* NULL for a run under way */
    const RunPlan *plan;
    Notes *notes;
    PerfWriter *writer;
    Intake *intake;
} RecordingFile;

/* As kernel_capture, if the plan samples the kernel. A recording without kernel names is still
 * worth having, so a refusal is a notice, and `*problem` says why it has none. */
bool recording_capture_kernel(Device *device, const Symfs *symfs, const RunPlan *plan,
                              KernelCapture *kernel, char **problem, GError **error);

RecordingFile *recording_file_new(const RecordingSetup *setup, GError **error);
void recording_file_free(RecordingFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordingFile, recording_file_free)

/* Sampling has begun: only now does the file replace an earlier one. */
bool recording_file_start(RecordingFile *file, const WireStarted *started, GError **error);

void recording_file_update_kernel(RecordingFile *file, const KernelCapture *earlier,
                                  const KernelCapture *later);

/* `result` is NULL if the run did not reach its end. */
bool recording_file_finish(RecordingFile *file, const RunResult *result, bool partial,
                           GError **error);
