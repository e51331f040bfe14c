/* base/text, against known answers and jansson's idea of valid UTF-8. */
#include <jansson.h>

#include "base/text.h"
#include "support.h"

TEST(a_buffer_grows_and_stays_terminated)
{
    struct text text = {0};
    assert_string_equal(text_string(&text), "");
    for (size_t i = 0; i < 5000; i++) {
        text_printf(&text, "%zu", i % 10);
        assert_int_equal(strlen(text_string(&text)), i + 1);
    }
    text_truncate(&text, 9999);
    assert_int_equal(text.length, 5000);
    text_truncate(&text, 3);
    text_join(&text, ", ", "%s", "x");
    assert_string_equal(text_string(&text), "012, x");
    text_free(&text);
    text_join(&text, ", ", "%s", "first");
    assert_string_equal(text_string(&text), "first");
    text_free(&text);
}

TEST(words_are_quoted_as_a_shell_needs)
{
    static const char *const cases[][2] = {
        {"a/b.py", "a/b.py"}, {"", "''"},   {"a b", "'a b'"},
        {"$HOME", "'$HOME'"}, {"*", "'*'"}, {"it's", "'it'\\''s'"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct text text = {0};
        text_add_shell_word(&text, cases[i][0]);
        assert_string_equal(text_string(&text), cases[i][1]);
        text_free(&text);
    }
}

TEST(affixes_and_base_names)
{
    assert_true(starts_with("abc", "") && starts_with("abc", "abc") && ends_with("abc", "bc"));
    assert_false(starts_with("ab", "abc") || ends_with("bc", "abc") || ends_with("abc", "ab"));
    assert_string_equal(base_name("/a/b.c"), "b.c");
    assert_string_equal(base_name("b.c"), "b.c");
}

TEST(every_code_point_survives_encoding)
{
    for (int32_t point = 1; point <= 0x10ffff; point++) {
        char bytes[5] = {0};
        size_t size;
        const size_t length = utf8_encode((uint32_t)point, bytes);
        const bool surrogate = point >= 0xd800 && point <= 0xdfff;
        assert_int_equal(utf8_decode(bytes, &size), surrogate ? -1 : point);
        assert_int_equal(size, surrogate ? 1 : length);
    }
}

static bool is_valid(const char *string)
{
    json_t *value = json_string(string);
    const bool valid = value != NULL;
    json_decref(value);
    return valid;
}

TEST(only_invalid_bytes_are_respelt)
{
    static const char telling[] = "a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf5\xff";
    random_seed(1);
    for (int round = 0; round < 50000; round++) {
        char bytes[6] = {0};
        for (int64_t i = random_below(5); i >= 0; i--)
            bytes[i] = telling[random_below(sizeof telling - 1)];
        struct text text = {0};
        text_add_utf8(&text, bytes);
        assert_true(is_valid(text_string(&text)));
        assert_int_equal(strcmp(text_string(&text), bytes) == 0, is_valid(bytes));
        text_free(&text);
    }
}

TEST(a_prefix_never_splits_a_character)
{
    static const size_t lengths[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 10};
    for (size_t limit = 0; limit < LENGTH(lengths); limit++)
        assert_int_equal(utf8_prefix("aé世😀", limit), lengths[limit]);
}

static size_t distance_by_recursion(const char *a, const char *b)
{
    if (!*a || !*b)
        return strlen(a) + strlen(b);
    const size_t replaced = distance_by_recursion(a + 1, b + 1) + (*a != *b);
    const size_t removed = distance_by_recursion(a + 1, b) + 1;
    const size_t inserted = distance_by_recursion(a, b + 1) + 1;
    const size_t skipped = MIN(removed, inserted);
    return MIN(replaced, skipped);
}

TEST(edit_distance_matches_its_definition)
{
    random_seed(2);
    for (int round = 0; round < 500; round++) {
        char words[2][7] = {0};
        for (size_t word = 0; word < 2; word++) {
            for (int64_t i = random_below(7); i > 0; i--)
                words[word][i - 1] = (char)('a' + random_below(3));
        }
        assert_int_equal(edit_distance(words[0], words[1]),
                         distance_by_recursion(words[0], words[1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_grows_and_stays_terminated),
        cmocka_unit_test(words_are_quoted_as_a_shell_needs),
        cmocka_unit_test(affixes_and_base_names),
        cmocka_unit_test(every_code_point_survives_encoding),
        cmocka_unit_test(only_invalid_bytes_are_respelt),
        cmocka_unit_test(a_prefix_never_splits_a_character),
        cmocka_unit_test(edit_distance_matches_its_definition),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
