#include "runtime/cli/console.h"
#include "runtime/cli/output.h"

typedef struct {
    Output output;
    bool json;
    int status;
} Findings;

static void print_finding(void *user, const LayerspanFinding *finding) {
    Findings *findings = user;
    int status = 0;
    if (findings->json)
        status =
            output_json(&findings->output, json_pack("{ss ss sb ss}", "subject", finding->subject,
                                                     "check", finding->check, "passed",
                                                     finding->passed, "detail", finding->detail));
    else
        printf("%-4s  %-16s  %-14s  %s\n", finding->passed ? "ok" : "FAIL", finding->subject,
               finding->check, finding->detail);
    if (status || output_flush(&findings->output) || !finding->passed)
        findings->status = LAYERSPAN_FAILED;
}

int command_doctor(const Invocation *invocation) {
    Findings findings = {{stdout, "standard output"},
                         layerspan_options_get(invocation->options, "json")};
    LayerspanError error;
    if (!layerspan_doctor(invocation->options, print_finding, &findings, &error))
        return console_error(&error);
    return findings.status;
}
