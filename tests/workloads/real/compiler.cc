// Work for the C++ compiler: templates to instantiate and optimize. It is never run.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <vector>

std::vector<std::pair<std::string, int>> count_matches(const std::string &text, const char *pattern)
{
    std::map<std::string, int> counts;
    const std::regex expression(pattern);

    for (std::sregex_iterator at(text.begin(), text.end(), expression), end; at != end; ++at)
        counts[at->str()]++;
    std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int>::second);
    return sorted;
}
