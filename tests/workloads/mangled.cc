// Usage: mangled
//
// C++ of the kinds that complicate names: namespaces, templates, lambdas and deep inlining.
#include <algorithm>
#include <cstdlib>
#include <vector>

namespace shapes
{
template <typename Number> struct Sorter {
    __attribute__((noinline)) static void sort(std::vector<Number> &numbers)
    {
        std::sort(numbers.begin(), numbers.end(), [](Number a, Number b) { return a > b; });
    }
};
} // namespace shapes

int main()
{
    std::vector<long> numbers(100000);
    std::generate(
        numbers.begin(), numbers.end(), []() __attribute__((noinline)) { return random(); });
    shapes::Sorter<long>::sort(numbers);
    return numbers.front() < numbers.back();
}
