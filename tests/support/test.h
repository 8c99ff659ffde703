/* What every test program shares. Each defines test_suite(); main() is here. */
#pragma once

#include <check.h>
#include <string.h>

#include "base/error.h"

#ifdef __cplusplus
extern "C" {
#endif

Suite *test_suite(void);

/* Adds a case with a timeout generous enough for sanitizers on a busy machine. */
TCase *test_add_case(Suite *suite, const char *name);

#ifdef __cplusplus
}
#endif

#define assert_ok(call, error) ck_assert_msg((call), "%s: %s", #call, (error).message)

#define assert_fails(call, error, expected_status, expected_text)                                  \
    do {                                                                                           \
        ck_assert_msg(!(call), "%s should have failed", #call);                                    \
        ck_assert_msg(strstr((error).message, expected_text), "\"%s\" lacks \"%s\"",               \
                      (error).message, expected_text);                                             \
        ck_assert_int_eq((error).status, expected_status);                                         \
    } while (0)
