# Fits Gaussian experts under a multinomial gate. Prints the seconds, and each test row's log density.
# The arguments are the training and the test table, the experts, and the limit on steps.
suppressPackageStartupMessages(library(flexmix))
arguments <- commandArgs(trailingOnly = TRUE)
train <- read.csv(arguments[1])
test <- read.csv(arguments[2])
inputs <- setdiff(names(train), "y")
scaled <- scale(train[inputs])
test[inputs] <- scale(test[inputs], attr(scaled, "scaled:center"), attr(scaled, "scaled:scale"))
train[inputs] <- scaled

set.seed(1)
timing <- system.time(model <- flexmix(
  reformulate(inputs, "y"),
  data = train,
  k = as.integer(arguments[3]),
  concomitant = FLXPmultinom(reformulate(inputs)),
  control = list(iter.max = as.integer(arguments[4]), minprior = 0.005)
))

design <- cbind(1, as.matrix(test[inputs]))
experts <- parameters(model)
means <- design %*% experts[seq_len(ncol(design)), ]
densities <- dnorm(test$y, means, rep(experts["sigma", ], each = nrow(test)))
scores <- design %*% parameters(model, which = "concomitant")
gates <- exp(scores - apply(scores, 1, max))
cat(timing[["elapsed"]], log(rowSums(gates * densities) / rowSums(gates)))
