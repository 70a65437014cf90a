#include "frontends/c/syntax/standard_types.h"

#include <optional>

#include "clang/AST/DeclTemplate.h"

namespace polyloom::c_frontend {
namespace {

const clang::ClassTemplateSpecializationDecl* StandardTemplate(
    clang::QualType type) {
  const auto* instance =
      llvm::dyn_cast_or_null<clang::ClassTemplateSpecializationDecl>(
          type->getAsCXXRecordDecl());
  return instance != nullptr && instance->isInStdNamespace() &&
                 !instance->isExplicitSpecialization() &&
                 !type.isVolatileQualified()
             ? instance
             : nullptr;
}

}  // namespace

std::optional<Sequence> AsSequence(clang::QualType type) {
  const auto* instance = StandardTemplate(type);
  if (instance == nullptr) return std::nullopt;
  const llvm::StringRef name = instance->getName();
  if (name != "vector" && name != "span" && name != "array")
    return std::nullopt;
  const clang::TemplateArgumentList& arguments = instance->getTemplateArgs();
  const clang::QualType element = arguments[0].getAsType();
  if (name == "vector" && element->isBooleanType()) return std::nullopt;
  if (name != "array") return Sequence{element};
  const int64_t size = arguments[1].getAsIntegral().getExtValue();
  return size > 0 ? std::optional(Sequence{element, size}) : std::nullopt;
}

clang::QualType RowElement(const clang::ASTContext& context,
                           clang::QualType type) {
  if (type->isPointerType() && !type.isVolatileQualified())
    return type->getPointeeType();
  const auto* instance = StandardTemplate(type);
  const std::optional<Sequence> sequence = AsSequence(type);
  const bool is_plain_vector =
      sequence && instance->getName() == "vector" &&
      instance->isCompleteDefinition() &&
      context.getTypeSize(type) == 3 * context.getTypeSize(context.VoidPtrTy) &&
      StandardTemplate(instance->getTemplateArgs()[1].getAsType()) != nullptr;
  return is_plain_vector ? sequence->element : clang::QualType();
}

clang::QualType WithPlainArrays(const clang::ASTContext& context,
                                clang::QualType type) {
  if (!context.getLangOpts().CPlusPlus) return type;
  const auto array_of = [&](clang::QualType element, int64_t size) {
    return context.getConstantArrayType(WithPlainArrays(context, element),
                                        llvm::APInt(64, size), nullptr,
                                        clang::ArraySizeModifier::Normal, 0);
  };
  if (const auto sequence = AsSequence(type); sequence && sequence->size) {
    return array_of(sequence->element, *sequence->size);
  }
  if (const auto* array = context.getAsConstantArrayType(type)) {
    return array_of(array->getElementType(), array->getSExtSize());
  }
  if (!type->isPointerType()) return type;
  return context.getQualifiedType(
      context.getPointerType(WithPlainArrays(context, type->getPointeeType())),
      type.getQualifiers());
}

bool IsUniversal(clang::QualType type) {
  if (type->isPointerType() || type->isConstantArrayType()) {
    return IsUniversal({type->getPointeeOrArrayElementType(), 0});
  }
  const auto* instance = StandardTemplate(type);
  if (instance == nullptr) return type->isBuiltinType();
  return llvm::all_of(instance->getTemplateArgs().asArray(),
                      [](const clang::TemplateArgument& argument) {
                        return argument.getKind() == argument.Integral ||
                               (argument.getKind() == argument.Type &&
                                IsUniversal(argument.getAsType()));
                      });
}

}  // namespace polyloom::c_frontend
