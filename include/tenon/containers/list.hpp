#pragma once

#include <array>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>

#include "tenon/containers/element.hpp"
#include "tenon/containers/error.hpp"

namespace tenon {
namespace detail {

// Unary plus also sees through a wrapper of one number, such as cv::Mat's `step`.
template <class U>
using Promoted = decltype(+std::declval<const U&>());

template <class U, class T>
concept EntryFor = std::integral<Promoted<U>> || (std::floating_point<Promoted<U>> && std::floating_point<T>);

template <class Range, class T>
concept RangeFor = requires(const Range& range) {
  std::ranges::size(range);
  { *std::ranges::begin(range) } -> EntryFor<T>;
};

}  // namespace detail

/// A short list of numbers, from one number, braces of mixed number types, or a range. Up to 8 entries take no heap.
template <class T>
class List {
 public:
  using value_type = T;
  static constexpr std::size_t kInlineSize = 8;

  constexpr List() noexcept = default;

  template <detail::EntryFor<T>... Us>
  constexpr List(const Us&... entries) : List() {
    (push_back(checked(+entries)), ...);
  }

  template <detail::RangeFor<T> Range>
  constexpr List(const Range& entries) : List() {
    for (const auto& entry : entries) push_back(checked(+entry));
  }

  constexpr List(const List& other) : inline_(other.inline_), size_(other.size_) {
    if (other.heap_ != nullptr) heap_ = other.heap_copy(size_);
  }
  constexpr List(List&& other) noexcept
      : inline_(other.inline_), size_(std::exchange(other.size_, 0)), heap_(std::exchange(other.heap_, nullptr)) {}
  constexpr List& operator=(List other) noexcept {
    inline_ = other.inline_;
    size_ = other.size_;
    std::swap(heap_, other.heap_);
    return *this;
  }
  constexpr ~List() { delete[] heap_; }

  constexpr void push_back(T entry) {
    if (size_ >= kInlineSize && (size_ & (size_ - 1)) == 0) delete[] std::exchange(heap_, heap_copy(size_ + 1));
    data()[size_++] = entry;
  }

  constexpr std::size_t size() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }

  constexpr T operator[](std::size_t index) const& { return data()[checked_index(index)]; }
  constexpr T& operator[](std::size_t index) & { return data()[checked_index(index)]; }

  constexpr T* data() noexcept { return heap_ != nullptr ? heap_ : inline_.data(); }
  constexpr const T* data() const noexcept { return heap_ != nullptr ? heap_ : inline_.data(); }
  constexpr const T* begin() const noexcept { return data(); }
  constexpr const T* end() const noexcept { return data() + size_; }

  friend constexpr bool operator==(const List& a, const List& b) noexcept {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a.data()[i] != b.data()[i]) return false;
    }
    return true;
  }

  /// Like words in a dictionary.
  friend constexpr std::compare_three_way_result_t<T> operator<=>(const List& a, const List& b) noexcept {
    for (std::size_t i = 0; i < a.size_ && i < b.size_; ++i) {
      if (a.data()[i] != b.data()[i]) return a.data()[i] <=> b.data()[i];
    }
    return a.size_ <=> b.size_;
  }

  friend std::ostream& operator<<(std::ostream& stream, const List& list) {
    stream << '[';
    for (std::size_t i = 0; i < list.size_; ++i) stream << (i == 0 ? "" : ", ") << +list[i];
    return stream << ']';
  }

 private:
  template <class U>
  static constexpr T checked(U entry) {
    if constexpr (std::integral<T>) {
      if (!std::in_range<T>(entry)) throw OutOfRange("List: entry " + std::to_string(entry) + " does not fit its type");
    }
    return static_cast<T>(entry);
  }

  constexpr std::size_t checked_index(std::size_t index) const {
    if (index >= size_) throw_past_the_end(index);
    return index;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void throw_past_the_end(std::size_t index) const {
    throw OutOfRange("List: index " + std::to_string(index) + " is past its " + std::to_string(size_) + " entries");
  }

  // The heap's capacity is always the size rounded up to a power of two, and so needs no member.
  constexpr T* heap_copy(std::size_t needed) const {
    std::size_t capacity = kInlineSize;
    while (capacity < needed) capacity *= 2;
    T* copy = new T[capacity];
    for (std::size_t i = 0; i < size_; ++i) copy[i] = data()[i];
    return copy;
  }

  std::array<T, kInlineSize> inline_{};
  std::size_t size_ = 0;
  T* heap_ = nullptr;
};

/// Sizes, strides, axes or an index.
using Dims = List<std::int64_t>;

}  // namespace tenon

template <class T>
struct std::hash<tenon::List<T>> {
  std::size_t operator()(const tenon::List<T>& list) const {
    std::size_t seed = list.size();
    for (const T entry : list) seed = tenon::detail::hash_with(seed, entry);
    return seed;
  }
};
