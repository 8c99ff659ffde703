#include "runtime/cli/command.h"
#include "runtime/cli/console.h"
#include "runtime/cli/output.h"

typedef struct {
    bool json, any_failed;
    int status; /* of writing */
} Findings;

static void print_finding(void *user, const LayerspanFinding *finding) {
    Findings *findings = user;
    findings->any_failed |= !finding->passed;
    if (findings->status)
        return;
    if (findings->json)
        findings->status = output_json(
            stdout, json_pack("{ss ss sb ss}", "subject", finding->subject, "check", finding->check,
                              "passed", finding->passed, "detail", finding->detail));
    else
        printf("%-4s  %-16s  %-14s  %s\n", finding->passed ? "ok" : "FAIL", finding->subject,
               finding->check, finding->detail);
    findings->status = findings->status ? findings->status : console_flush();
}

int command_doctor(const Invocation *invocation) {
    Findings findings = {layerspan_options_get(invocation->options, "json")};
    LayerspanError error;
    if (!layerspan_doctor(invocation->options, print_finding, &findings, &error))
        return console_error(&error);
    return findings.any_failed ? LAYERSPAN_FAILED : findings.status;
}
