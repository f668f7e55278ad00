#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <new>
#include <ostream>
#include <span>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "tenon/containers/error.hpp"
#include "tenon/core/block.hpp"

namespace tenon {

template <class T>
class Pointer;
class TENON_API Tensor;

namespace detail {

/// A type for which every bit pattern is a value, so that a cast to it forges nothing.
template <class T>
concept PlainBits = (std::is_arithmetic_v<T> && !std::same_as<std::remove_cv_t<T>, bool>) ||
                    std::same_as<std::remove_cv_t<T>, std::byte> || requires { typename T::PlainBitsTag; };

template <class From, class To>
concept CastableTo = std::same_as<To, const From> || std::is_void_v<From> || std::is_void_v<To> ||
                     (PlainBits<From> && PlainBits<To> && (std::is_const_v<To> || !std::is_const_v<From>));

/// An explicit constructor may mean something else, as std::vector's does, unless it makes a number.
template <class From, class To>
concept ValueFor = std::convertible_to<const From&, To> || (PlainBits<To> && std::constructible_from<To, const From&>);

template <class Self>
concept Changeable = !std::is_const_v<std::remove_reference_t<Self>>;

/// What a Pointer<void> remembers of the type that it erased.
struct ElementType {
  const std::type_info* info;
  std::int64_t size;
  std::int64_t alignment;
  bool plain_bits;
  bool read_only;
};

template <class T>
using Stored =
    std::conditional_t<std::is_void_v<T>, std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>, T>;

template <class T>
inline constexpr ElementType kElementType = {&typeid(T), sizeof(T), alignof(T), PlainBits<T>, std::is_const_v<T>};

/// A Pointer without its type. Counts are in elements.
struct Window {
  void* base = nullptr;
  std::int64_t position = 0;
  std::int64_t limit = 0;
  std::int64_t capacity = 0;
  const ElementType* type = nullptr;
};

TENON_API Window checked_window(const char* function, const void* data, std::int64_t count, const ElementType& type);
TENON_API Window cast_window(Window window, bool from_void, const ElementType& to, bool to_void);
TENON_API void print_window(std::ostream& stream, const Window& window);
[[noreturn]] TENON_API void throw_outside(const char* function, const char* argument, std::int64_t value,
                                          const Window& window);
TENON_API void check_sole_handle(const char* function, std::int64_t handles);

/// Moves `free` into a Deallocator; without the memory for that, runs it on `data` and throws.
template <class T, class Free>
Deallocator erase_deallocator(T* data, Free& free) {
  std::shared_ptr<Free> shared;
  try {
    shared = std::make_shared<Free>(std::move(free));
    return [shared](void* erased) { (*shared)(static_cast<T*>(erased)); };
  } catch (const std::bad_alloc&) {
    (shared ? *shared : free)(data);  // NOLINT(bugprone-use-after-move): it moves only once it has a place
    throw OutOfMemory("Pointer::withDeallocator: the system refused the memory to keep the deallocator");
  }
}

}  // namespace detail

/// A handle on a native array, with 0 <= position <= limit <= capacity. The window is [position, limit).
/// Owning handles share the array, so only a borrowed one can dangle. Pointer<void> erases T and counts bytes.
template <class T>
class Pointer {
  using Element = detail::Stored<T>;
  using Mutable = std::remove_const_t<Element>;
  static constexpr bool kTyped = !std::is_void_v<T>;
  static constexpr bool kWritable = kTyped && !std::is_const_v<T>;

 public:
  constexpr Pointer() noexcept = default;
  Pointer(const Pointer&) noexcept = default;
  Pointer(Pointer&& other) noexcept : window_(std::exchange(other.window_, {})), owner_(std::move(other.owner_)) {}
  Pointer& operator=(Pointer other) noexcept {
    window_ = other.window_;
    owner_ = std::move(other.owner_);
    return *this;
  }
  ~Pointer() = default;

  /// The checked cast: to and from void, and between number and byte types. It rescales the counts.
  template <detail::CastableTo<T> U>
  explicit Pointer(const Pointer<U>& other)
      : window_(detail::cast_window(other.window_, std::is_void_v<U>, detail::kElementType<Element>, !kTyped)),
        owner_(other.owner_) {}

  /// `count` value-initialised elements, 64-byte aligned.
  static Pointer allocate(std::int64_t count)
    requires kTyped
  {
    return construct(count, [](void* place, std::int64_t) { ::new (place) Mutable(); });
  }

  /// Like allocate, but leaves the elements unset.
  static Pointer allocateUninitialized(std::int64_t count)
    requires std::is_trivial_v<Element>
  {
    static_assert(alignof(Element) <= detail::kAlignment, "allocate aligns to 64 bytes; use withDeallocator for more");
    return over(detail::allocate_block(count, sizeof(Element)), count);
  }

  template <class U = Mutable>
    requires kTyped && detail::ValueFor<U, Mutable>
  static Pointer of(std::initializer_list<U> elements) {
    return construct(static_cast<std::int64_t>(elements.size()), [&](void* place, std::int64_t i) {
      ::new (place) Mutable(static_cast<Mutable>(elements.begin()[i]));
    });
  }
  static Pointer of(std::initializer_list<Mutable> elements)
    requires kTyped
  {
    return of<Mutable>(elements);
  }

  static Pointer borrow(T* data, std::int64_t count) {
    return {detail::checked_window("Pointer::borrow", data, count, detail::kElementType<Element>), {}};
  }

  static Pointer borrow(std::span<Element> buffer) {
    return borrow(buffer.data(), static_cast<std::int64_t>(buffer.size()));
  }

  /// Adopts `data`. The deallocator runs exactly once, also when this throws.
  static Pointer withDeallocator(T* data, std::int64_t count, Deallocator deallocator) {
    detail::BlockHandle owner(detail::adopt_block(const_cast<std::remove_const_t<T>*>(data), std::move(deallocator)));
    return {detail::checked_window("Pointer::withDeallocator", data, count, detail::kElementType<Element>),
            std::move(owner)};
  }

  /// The same for a callable that takes a T*, or cannot be copied, or would take memory to store.
  template <std::invocable<std::remove_const_t<T>*> Free>
    requires(!std::same_as<Free, Deallocator> && !std::convertible_to<Free, void (*)(void*)>)
  static Pointer withDeallocator(T* data, std::int64_t count, Free free) {
    return withDeallocator(data, count, detail::erase_deallocator(const_cast<std::remove_const_t<T>*>(data), free));
  }

  /// The array's first element, wherever the position is.
  T* address() const noexcept { return static_cast<T*>(window_.base); }
  bool isNull() const noexcept { return window_.base == nullptr; }
  explicit operator bool() const noexcept { return !isNull(); }

  std::int64_t position() const noexcept { return window_.position; }
  std::int64_t limit() const noexcept { return window_.limit; }
  std::int64_t capacity() const noexcept { return window_.capacity; }
  /// The number of elements in the window.
  std::int64_t remaining() const noexcept { return limit() - position(); }

  // What changes a pointer gives it back: a reference to an lvalue, and a value for a temporary, so that a chain of
  // calls cannot dangle.
  template <detail::Changeable Self>
  Self position(this Self&& self, std::int64_t index) {
    self.window_.position = self.within("position", "index", index, 0, self.limit());
    return std::forward<Self>(self);
  }
  template <detail::Changeable Self>
  Self limit(this Self&& self, std::int64_t index) {
    self.window_.limit = self.within("limit", "index", index, self.position(), self.capacity());
    return std::forward<Self>(self);
  }
  /// Only shrinks, and takes the limit down with it.
  template <detail::Changeable Self>
  Self capacity(this Self&& self, std::int64_t count) {
    self.window_.capacity = self.within("capacity", "count", count, self.position(), self.capacity());
    if (self.limit() > count) self.window_.limit = count;
    return std::forward<Self>(self);
  }

  template <detail::Changeable Self>
  Self offsetAddress(this Self&& self, std::int64_t offset) {
    self.window_.position += self.within("offsetAddress", "offset", offset, -self.position(), self.remaining());
    return std::forward<Self>(self);
  }
  /// A co-owning view from position + offset.
  Pointer getPointer(std::int64_t offset = 0) const {
    Pointer view = *this;
    view.window_.position += within("getPointer", "offset", offset, -position(), remaining());
    return view;
  }
  /// The same after a cast, so `offset` counts elements of U.
  template <class U>
  Pointer<U> getPointer(std::int64_t offset = 0) const {
    return Pointer<U>(*this).getPointer(offset);
  }

  Element& operator[](std::int64_t offset) const
    requires kTyped
  {
    return current()[within("operator[]", "offset", offset, 0, remaining() - 1)];
  }
  Element& operator*() const
    requires kTyped
  {
    return (*this)[0];
  }
  T* operator->() const
    requires kTyped
  {
    return std::addressof(**this);
  }

  std::span<Element> asBuffer() const& noexcept
    requires kTyped
  {
    return window();
  }
  auto asByteBuffer() const&
    requires std::is_trivially_copyable_v<Element>
  {
    // Writable bytes could forge a container, so only numbers give them.
    if constexpr (kWritable && detail::PlainBits<T>) {
      return std::as_writable_bytes(window());
    } else {
      return std::as_bytes(window());
    }
  }
  void asBuffer() const&& = delete;      // the span would outlive this temporary handle
  void asByteBuffer() const&& = delete;  // the span would outlive this temporary handle

  /// Copies the source's window to the start of this one. They may overlap.
  template <detail::Changeable Self>
  Self put(this Self&& self, const Pointer& source)
    requires kWritable
  {
    const std::int64_t count = self.within("put", "the source's length", source.remaining(), 0, self.remaining());
    const Element* from = source.current();
    Element* to = self.current();
    if (std::less<>{}(to, from)) {
      std::copy_n(from, count, to);
    } else if (to != from) {
      std::copy_backward(from, from + count, to + count);
    }
    return std::forward<Self>(self);
  }
  /// Stores at the position.
  template <std::convertible_to<Mutable> U, detail::Changeable Self>
  Self put(this Self&& self, const U& value)
    requires kWritable
  {
    *self = static_cast<Mutable>(value);
    return std::forward<Self>(self);
  }
  template <std::convertible_to<Mutable> U, detail::Changeable Self>
  Self fill(this Self&& self, const U& value)
    requires kWritable
  {
    if (self.isNull()) detail::throw_outside("fill", "offset", 0, self.window_);
    const auto converted = static_cast<Mutable>(value);
    for (Element& element : self.window()) element = converted;
    return std::forward<Self>(self);
  }
  /// Fills with the value-initialised element.
  template <detail::Changeable Self>
  Self zero(this Self&& self)
    requires kWritable
  {
    return std::forward<Self>(self).fill(Mutable());
  }

  /// The number of live handles; 0 when null or borrowed.
  std::int64_t referenceCount() const noexcept { return isNull() ? 0 : owner_.count(); }
  [[nodiscard]] Pointer retainReference() const noexcept { return *this; }
  /// Drops this handle, and says whether that freed the array.
  bool releaseReference() noexcept {
    window_ = {};
    return detail::BlockHandle(std::move(owner_)).release();
  }
  void close() noexcept { releaseReference(); }
  void setNull() noexcept { releaseReference(); }

  /// Frees the array now; or, with false, leaves it to the caller and becomes a borrowed handle.
  /// Throws while another handle lives.
  void deallocate(bool free = true) {
    detail::check_sole_handle("Pointer::deallocate", referenceCount());
    if (free) return close();
    if (owner_.get() != nullptr) owner_.get()->disowned = true;
    owner_.release();
  }

  /// The one given to withDeallocator, else an empty function.
  Deallocator deallocator() const {
    const detail::Block* block = owner_.get();
    return block != nullptr && block->deallocator != nullptr ? *block->deallocator : Deallocator();
  }

  friend bool operator==(const Pointer& a, const Pointer& b) noexcept { return a.current() == b.current(); }

  friend std::ostream& operator<<(std::ostream& stream, const Pointer& pointer) {
    detail::print_window(stream, pointer.window_);
    return stream;
  }

 private:
  template <class U>
  friend class Pointer;
  friend class Tensor;
  friend struct std::hash<Pointer>;

  Pointer(detail::Window window, detail::BlockHandle owner) noexcept : window_(window), owner_(std::move(owner)) {}

  static Pointer over(detail::Block* block, std::int64_t count) noexcept {
    return {{block->data, 0, count, count, &detail::kElementType<Element>}, detail::BlockHandle(block)};
  }

  static void destroy(void* data, std::int64_t bytes) noexcept {
    for (auto i = static_cast<std::size_t>(bytes) / sizeof(Element); i-- > 0;) {
      static_cast<Mutable*>(data)[i].~Mutable();
    }
  }

  template <class Construct>
  static Pointer construct(std::int64_t count, Construct construct_at) {
    static_assert(alignof(Element) <= detail::kAlignment, "allocate aligns to 64 bytes; use withDeallocator for more");
    Pointer result = over(detail::allocate_block(count, sizeof(Element)), count);
    auto* elements = static_cast<Mutable*>(result.window_.base);
    std::int64_t built = 0;
    try {
      for (; built < count; ++built) construct_at(elements + built, built);
    } catch (...) {
      destroy(elements, built * static_cast<std::int64_t>(sizeof(Element)));
      throw;
    }
    if constexpr (!std::is_trivially_destructible_v<Element>) result.owner_.get()->destroy_elements = &destroy;
    return result;
  }

  std::int64_t within(const char* function, const char* argument, std::int64_t value, std::int64_t lowest,
                      std::int64_t highest) const {
    if (value < lowest || value > highest) detail::throw_outside(function, argument, value, window_);
    return value;
  }

  Element* current() const noexcept { return static_cast<Element*>(window_.base) + position(); }
  std::span<Element> window() const noexcept { return {current(), static_cast<std::size_t>(remaining())}; }

  detail::Window window_;
  detail::BlockHandle owner_;
};

}  // namespace tenon

template <class T>
struct std::hash<tenon::Pointer<T>> {
  std::size_t operator()(const tenon::Pointer<T>& pointer) const noexcept {
    return std::hash<const void*>{}(pointer.current());
  }
};
