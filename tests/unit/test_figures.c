/* record/figures: paths, reasons and differences. */
#include <math.h>

#include "record/figures.h"
#include "support.h"

static const char *reason(const json_t *document, const char *path)
{
    return json_get_text(json_object_get(document, "unavailable"), path);
}

TEST(a_missing_figure_is_null_with_its_reason_at_its_path)
{
    json_t *document = json_pack("{s{}}", "unavailable");
    const struct figures root = figures_of(document);
    figures_list(&root, "devices");
    figures_item(&root, "devices", NULL);
    const struct figures device = figures_item(&root, "devices", NULL);
    const struct figures power = figures_group(&device, "power");
    figure_real(&power, "mean_watts", 0, "no sensor");
    figure_real(&power, "max_watts", 1.5, NULL);
    figure_real(&root, "rate", NAN, NULL);

    assert_true(json_is_null(figure_find(document, "devices[1].power.mean_watts")));
    assert_string_equal(reason(document, "devices[1].power.mean_watts"), "no sensor");
    assert_near(json_real_value(figure_find(document, "devices[1].power.max_watts")), 1.5, 0);
    assert_true(json_is_null(figure_find(document, "rate")));
    assert_contains(reason(document, "rate"), "finite");
    assert_int_equal(json_object_size(root.unavailable), 2);
    json_decref(document);
}

TEST(a_name_may_look_like_path_syntax)
{
    static const char *const names[] = {"a", "a]", "a.b", "a[0]", "0", "9", "a].x[", "é <int>"};
    json_t *document = json_pack("{s{}}", "unavailable");
    const struct figures root = figures_of(document);
    figures_list(&root, "phases");
    for (size_t i = 0; i < LENGTH(names); i++) {
        const struct figures item = figures_item(&root, "phases", names[i]);
        figure_integer(&item, "count", (int64_t)i + 1, NULL);
        figure_missing(&item, "waits", names[i]);
    }
    for (size_t i = 0; i < LENGTH(names); i++) {
        char path[64];
        snprintf(path, sizeof path, "phases[%s].count", names[i]);
        assert_int_equal(json_integer_value(figure_find(document, path)), i + 1);
        snprintf(path, sizeof path, "phases[%s].waits", names[i]);
        assert_string_equal(reason(document, path), names[i]);
    }
    json_decref(document);
}

TEST(a_wrong_path_finds_nothing)
{
    static const char *const paths[] = {"b",    "a[",    "a[]",    "a[1]",        "a[-1]",
                                        "a[y]", "a[x].", "a.size", "a[x].size.z", "[0]"};
    json_t *document = json_loads("{\"a\": [{\"name\": \"x\", \"size\": 1}]}", 0, NULL);
    assert_non_null(figure_find(document, "a[0].size"));
    for (size_t i = 0; i < LENGTH(paths); i++)
        assert_null(figure_find(document, paths[i]));
    json_decref(document);
}

static void list_path(void *list, const char *path, UNUSED const json_t *a, UNUSED const json_t *b)
{
    text_join(list, " ", "%s", path);
}

TEST(every_difference_is_named_by_its_path)
{
    json_t *a = json_loads("{\"same\": 0.1, \"close\": 1.0, \"gone\": 1, \"zero\": null,"
                           " \"list\": [{\"name\": \"x\", \"n\": 1}, 2], \"longer\": [1]}",
                           0, NULL);
    json_t *b = json_loads("{\"same\": 0.10000000000000002, \"close\": 1.000000001, \"zero\": 0,"
                           " \"list\": [{\"name\": \"x\", \"n\": 2}, 3], \"longer\": [1, 2],"
                           " \"new\": 1}",
                           0, NULL);
    struct text list = {0};
    figures_compare(a, b, list_path, &list);
    assert_string_equal(text_string(&list), "close gone zero list[x].n list[1] longer new");
    text_free(&list);
    json_decref(a);
    json_decref(b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_figure_is_null_with_its_reason_at_its_path),
        cmocka_unit_test(a_name_may_look_like_path_syntax),
        cmocka_unit_test(a_wrong_path_finds_nothing),
        cmocka_unit_test(every_difference_is_named_by_its_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
